// Every view works without this file. It adds the refresh, the copy buttons, and "/" to search.
"use strict";

document.documentElement.classList.add("scripted");

const alike = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

// merge changes as little as it can, so that the focus, the scroll position and what is being typed all stay.
function merge(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("select:focus, [data-copied]")) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const chosen = old.value;
  mergeChildren(old, fresh);
  if (old.matches("select") && [...old.options].some((option) => option.value === chosen)) old.value = chosen;
}

function mergeChildren(old, fresh) {
  const children = [...fresh.childNodes];
  let next = old.firstChild;
  const dropUntil = (kept) => {
    while (next !== kept) {
      const gone = next;
      next = next.nextSibling;
      gone.remove();
    }
  };
  for (const child of children) {
    let twin = next;
    while (child.id && twin && !alike(twin, child)) twin = twin.nextSibling;
    if (twin && alike(twin, child)) {
      dropUntil(twin);
      next = twin.nextSibling;
      merge(twin, child);
    } else {
      old.insertBefore(child, next);
    }
  }
  dropUntil(null);
}

async function refresh() {
  let fresh;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // The banner says so.
  }
  const answered = Boolean(fresh?.getElementById("main"));
  const banner = document.getElementById("offline");
  banner.hidden = answered;
  if (!answered) banner.textContent ||= "metadrift ui no longer answers here, so this page is out of date. Start it again, and open the address that it prints.";
  if (!answered) return;
  document.title = fresh.title;
  // Text that someone has selected is about to be copied. Its age must not be renewed without it.
  if (String(getSelection()) && !document.activeElement.matches("input")) return;
  for (const region of document.querySelectorAll("[data-live]")) merge(region, fresh.getElementById(region.id));
}

async function follow() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, document.querySelector("[data-waiting]") ? 500 : 2500));
    if (!document.hidden) await refresh(); // A page that nobody sees has nothing read from a cluster.
  }
}

document.addEventListener("click", async ({ target: button }) => {
  if (!button.matches("[data-copy]")) return;
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    getSelection().selectAllChildren(code);
    return;
  }
  button.textContent = "Copied";
  button.toggleAttribute("data-copied", true);
  setTimeout(() => {
    button.textContent = "Copy";
    button.removeAttribute("data-copied");
  }, 1500);
});

document.addEventListener("keydown", (event) => {
  const field = document.querySelector('[aria-keyshortcuts="/"]');
  if (event.key === "/" && field && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    field.focus();
  }
});

follow();
