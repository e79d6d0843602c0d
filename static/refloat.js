// Conveniences only: every page works without this file.
"use strict";

const root = document.documentElement;
root.classList.add("scripted");
try {
  if (localStorage.theme) root.dataset.theme = localStorage.theme;
} catch {
  // Storage is switched off: follow the system's theme.
}

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const visible = (element) => element.getClientRects().length > 0;

// Live updates change only what differs, so focus, selection, scroll and open sections stay.

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  const setByUser = (name) => name === "open" && old.tagName === "DETAILS";
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !setByUser(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !setByUser(name)) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const idOf = (node) => node.getAttribute?.("id") ?? "";
  const wanted = new Set([...fresh.childNodes].map(idOf));
  const byId = new Map();
  for (const child of [...old.childNodes].filter(idOf)) {
    if (wanted.has(idOf(child))) byId.set(idOf(child), child);
    else child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = idOf(child) ? byId.get(idOf(child)) : next && !idOf(next) && next;
    if (!match || match.nodeName !== child.nodeName) {
      old.insertBefore(child, next);
      continue;
    }
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match, next);
    morph(match, child);
  }
  while (next) {
    const rest = next.nextSibling;
    next.remove();
    next = rest;
  }
}

function defineMorph() {
  htmx.defineExtension("morph", {
    isInlineSwap: (style) => style === "morph",
    handleSwap(style, target, fragment) {
      if (style !== "morph") return false;
      const focused = document.activeElement;
      morph(target, fragment.firstElementChild ?? fragment);
      // Moving a row takes its focus away.
      if (focused?.isConnected && focused !== document.activeElement) {
        focused.focus({ preventScroll: true });
      }
      return [target];
    },
  });
}

// Polling: pause while the tab is hidden, and say so when the server does not answer.

const isPoll = (event) => event.detail.elt.hasAttribute("data-poll");

document.addEventListener("htmx:beforeRequest", (event) => {
  if (isPoll(event) && document.hidden) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", (event) => {
  // Refloat's own explanation of an error takes the place of what was asked for.
  if (event.detail.xhr.getResponseHeader("Refloat-Notice") && !isPoll(event)) {
    event.detail.shouldSwap = true;
    event.detail.isError = false;
  }
});

document.addEventListener("htmx:afterRequest", (event) => {
  const offline = document.getElementById("offline");
  if (offline && event.detail.successful) offline.hidden = true;
});

for (const name of ["htmx:sendError", "htmx:responseError", "htmx:timeout"]) {
  document.addEventListener(name, (event) => {
    // If the comparison fails to load, show the link that a browser without scripts gets.
    for (const busy of all("div[aria-busy]", event.target)) {
      busy.ariaBusy = null;
      busy.querySelector(".if-scripted").textContent = "The comparison could not be loaded.";
      busy.querySelector(".unless-scripted").classList.remove("unless-scripted");
    }
    const offline = document.getElementById("offline");
    if (offline) offline.hidden = false;
  });
}

// The cheap poll of a release's history says when its diagnosis is out of date.
document.addEventListener("htmx:afterSettle", (event) => {
  const [history, refresh] = ["history", "refresh"].map((id) => document.getElementById(id));
  if (event.target !== history || !refresh) return;
  if (history.dataset.state !== refresh.dataset.state) htmx.trigger(refresh, "refresh");
});

// A refresh keeps the layout that was chosen since the page was loaded.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  const layout = detail.elt.id === "refresh" && detail.elt.closest("[data-layout]").dataset.layout;
  if (layout) detail.parameters.layout = layout;
});

// Forms: one press sends one request.

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !form.hasAttribute("data-once")) return;
  if (form.ariaBusy === "true") event.preventDefault();
  form.ariaBusy = "true";
});

window.addEventListener("pageshow", () => {
  for (const form of all("form[data-once]")) form.ariaBusy = null;
});

// A field in a closed section cannot show why it is invalid.
document.addEventListener("invalid", (event) => reveal(event.target), true);

function reveal(element) {
  for (let at = element?.closest("details"); at; at = at.parentElement.closest("details")) {
    at.open = true;
  }
}

document.addEventListener("click", (event) => {
  const jump = event.target.closest("a[href^='#']");
  if (jump) reveal(document.getElementById(jump.hash.slice(1)));
  if (event.target.closest("#leading-ways [hx-get]")) {
    document.getElementById("recovery").scrollIntoView();
  }
  const control = event.target.closest("[data-do]");
  if (!control) return;
  event.preventDefault();
  commands[control.dataset.do](control);
});

const commands = {
  theme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    root.dataset.theme = theme;
    if (theme === system) localStorage.removeItem("theme");
    else localStorage.theme = theme;
  },
  // The same markup serves both layouts, so nothing chosen or typed is lost.
  layout(link) {
    const layout = new URL(link.href).searchParams.get("layout");
    link.closest("[data-layout]").dataset.layout = layout;
    for (const each of all("[data-do=layout]")) each.ariaCurrent = each === link ? "true" : null;
    for (const each of all("a[hx-target='#recovery']")) {
      for (const name of ["href", "hx-get", "hx-replace-url"]) {
        each.setAttribute(name, each.getAttribute(name).replace(/layout=\w+/, `layout=${layout}`));
      }
      htmx.process(each);
    }
    const url = new URL(location);
    url.searchParams.set("layout", layout);
    history.replaceState(history.state, "", url);
  },
  keys: () => document.getElementById("keys")?.showModal(),
  async copy(button) {
    const source = document.getElementById(button.dataset.source);
    getSelection().selectAllChildren(source);
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  },
};

// Keyboard. No key proposes or approves anything.

function step(by) {
  const stops = all("[data-stop]").filter(visible);
  const at = stops.indexOf(document.activeElement);
  stops[Math.min(Math.max(at + by, 0), stops.length - 1)]?.focus();
}

const keys = {
  "/": () => document.querySelector("input[type=search]")?.focus(),
  "?": commands.keys,
  j: () => step(1),
  k: () => step(-1),
};
let afterG = false;

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=radio], [type=checkbox]), textarea, select")) {
    if (event.key === "Escape") {
      // Or it would also clear a search.
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  if (afterG) {
    all("a[data-key]").find((link) => link.dataset.key === event.key)?.click();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
  afterG = !afterG && event.key === "g";
});

// On a phone the navigation scrolls sideways, and the current page may lie beyond its edge.
document.addEventListener("DOMContentLoaded", () => {
  const current = document.querySelector(".side nav [aria-current]");
  if (!current) return;
  const strip = current.closest("nav");
  strip.scrollLeft = current.offsetLeft + current.offsetWidth + 48 - strip.clientWidth;
});

// htmx is deferred, so it has loaded by now; this listener was added before its own.
document.addEventListener("DOMContentLoaded", defineMorph);

// What is typed in one form goes along with another, so that the server can say it is unsent.
document.addEventListener("formdata", ({ target: form, formData }) => {
  for (const field of all("[data-send-with]")) {
    if (field.dataset.sendWith === form.getAttribute("id")) formData.set(field.name, field.value);
  }
});
