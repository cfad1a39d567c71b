// Every page works without this. It adds the copy buttons, hides fields that do not apply, keeps live parts up to
// date, and on a phone brings the current page's link into view.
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

// A notice such as "Disabled." is chosen by the address. After a reload it may no longer be true.
const address = new URL(location);
if (address.searchParams.has("done") && document.querySelector("main > .notice")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

const signIn = document.querySelector("select[name=sign_in]");
if (signIn) {
  signIn.onchange = () => {
    for (const part of document.querySelectorAll("[data-for]"))
      part.hidden = !part.dataset.for.split(" ").includes(signIn.value);
  };
  signIn.onchange();
  addEventListener("pageshow", signIn.onchange); // going back restores the choice without a change event
}

// A live part has an id, the page's URL in data-live, and in data-shows a value that changes with what it shows.
const liveParts = () => document.querySelectorAll("[data-live]");
const outOfDate = Object.assign(document.createElement("p"), { className: "caution", role: "status" });

function redraw(part, fresh) {
  // An open confirmation is not taken from under the pointer.
  if (fresh.dataset.shows === part.dataset.shows || part.querySelector("details[open]")) return;
  const controls = (within) => [...within.querySelectorAll("a, button, summary, [tabindex]")];
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  const focused = controls(part).find((control) => control === document.activeElement);
  part.replaceWith(fresh);
  if (focused) controls(fresh).find((control) => nameOf(control) === nameOf(focused))?.focus({ preventScroll: true });
}

function warn(text) {
  outOfDate.textContent = `This page may be out of date. ${text}`;
  if (!outOfDate.isConnected) document.querySelector("main").firstElementChild.after(outOfDate);
}

// Resolves to whether asking again can help.
async function refresh() {
  const options = { redirect: "manual", signal: AbortSignal.timeout(20_000) };
  const response = await fetch(liveParts()[0].dataset.live, options);
  if (response.status >= 500) throw new Error("down");
  if (response.status === 429) {
    warn("You have made too many requests. It will catch up shortly.");
    return true;
  }
  const page = document.createElement("template");
  // A template runs nothing, and the security policy has no quarrel with the styles in it.
  page.innerHTML = await response.text();
  if (!page.content.querySelector("[data-live]")) {
    warn("You have been signed out, or what it shows is gone. Reload it.");
    return false;
  }
  outOfDate.remove();
  for (const part of liveParts()) redraw(part, page.content.getElementById(part.id) ?? part);
  return true;
}

const pause = (ms) => new Promise((wake) => setTimeout(wake, ms));

// A browser's tabs take turns of a second, so that together they leave most of the person's rate limit free.
// Pages that are served without TLS have no locks.
const takeTurn = () =>
  new Promise((begin) => {
    if (!navigator.locks) return begin();
    navigator.locks.request("refresh", () => {
      begin();
      return pause(1000);
    });
  });

async function follow() {
  for (let canHelp = true; canHelp; ) {
    await pause(document.querySelector("[data-live] .starting") ? 1000 : 3000);
    if (document.hidden) continue;
    await takeTurn();
    try {
      canHelp = await refresh();
    } catch {
      warn("The gateway does not answer.");
    }
  }
}
if (liveParts().length) follow();
