// Every page works without this. It adds the copy buttons, and on a phone brings the current page's link into view.
for (const button of document.querySelectorAll("[data-copy]")) {
  const text = button.previousElementSibling;
  button.hidden = false;
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
}
const menu = document.querySelector(".side nav");
menu.scrollLeft = menu.querySelector("[aria-current]").offsetLeft - menu.clientWidth / 3;
