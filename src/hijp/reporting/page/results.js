for (const select of all("#results select")) {
  const choose = () => showOnly(all(".figure", select.parentElement), select.selectedIndex);
  select.addEventListener("change", choose);
  choose();
}
