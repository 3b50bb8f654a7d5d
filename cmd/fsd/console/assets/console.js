// The server renders every page. This script keeps one current from its event
// stream, sends forms without leaving it, and writes times in the reader's zone.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

root.dataset.scheme = localStorage.scheme ?? "";

// Updates

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

// morph makes the children of old like those of fresh. It keeps the nodes that
// it can, and with them the focus, the selection, typed text and open folds.
function morph(old, fresh) {
  const keyed = new Map([...old.children].filter((e) => e.id).map((e) => [e.id, e]));
  const wanted = new Set([...fresh.children].map((e) => e.id));
  for (const [id, element] of keyed) if (!wanted.has(id)) element.remove();

  let at = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    const twin = node.id ? keyed.get(node.id) : at && !at.id && at.nodeName === node.nodeName && at;
    if (!twin) {
      old.insertBefore(node, at);
      continue;
    }
    if (node.id) while (at !== twin && !at.id) at = removeAndStep(at);
    if (twin === at) at = at.nextSibling;
    else old.insertBefore(twin, at);
    if (!twin.isEqualNode(node)) update(twin, node);
  }
  while (at) at = removeAndStep(at);
}

function removeAndStep(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morph(old, fresh);
}

function apply(patches) {
  const following = all("[data-follow]").filter((e) => e.scrollHeight - e.scrollTop - e.clientHeight < 60);
  for (const { id, html, append } of patches) {
    const part = byId(id);
    if (!part) return location.reload(); // the page failed, and now works
    if (append) part.append(parse(html));
    else morph(part, parse(html));
  }
  settle(following);
}

const title = document.title;

function settle(following) {
  tick();
  ask();
  for (const log of following) log.scrollTop = log.scrollHeight;
  const needs = Number(document.querySelector("[data-needs]").dataset.needs);
  document.title = needs ? `(${needs}) ${title}` : title;
}

// A browser allows a site six connections, so a hidden tab only looks in now and
// then, for the count in its title. The versions say where to go on from.
let stream;

function listen() {
  stream?.close();
  setTimeout(() => document.hidden && stream.close(), 1000);
  const versions = byId("versions");
  const url = new URL(location);
  url.hash = "";
  url.searchParams.set("live", versions.value);
  stream = new EventSource(url);
  stream.onopen = () => showLink("good", "Live");
  stream.onerror = () => showLink("bad", stream.readyState === EventSource.CLOSED ? "Open fsd's new link" : "Reconnecting");
  stream.onmessage = (message) => {
    versions.value = message.lastEventId;
    apply(JSON.parse(message.data));
  };
}

function showLink(tone, text) {
  Object.assign(byId("link"), { className: `link ${tone}`, textContent: text });
}

// Permission requests

const putOff = new Set(JSON.parse(sessionStorage.putOff ?? "[]"));

// A dialog opens with no button in focus, so that a key meant for something else answers nothing.
function showDialog(dialog) {
  dialog?.showModal();
  dialog?.querySelector(".asked, input").focus();
}

function ask() {
  if (!document.querySelector("dialog[open]")) showDialog(all("dialog.request").find((d) => !putOff.has(d.id)));
}

// A dialog's close event comes a frame late, by when an update may have opened it again.
function beforeClose(dialog) {
  if (!dialog.matches("dialog.request")) return;
  for (const { id } of all("dialog.request")) putOff.add(id);
  sessionStorage.putOff = JSON.stringify([...putOff].slice(-100));
}

// Times

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const pad = (n) => String(n).padStart(2, "0");

function span(s) {
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${pad(s % 60)}s`;
  return `${Math.floor(s / 3600)}h ${pad(Math.floor(s / 60) % 60)}m`;
}

function ago(s) {
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => Math.abs(s) >= size) ?? [];
  if (unit) return relative.format(Math.round(-s / size), unit);
  return s < 0 ? "in a moment" : "just now";
}

function tick() {
  for (const time of all("time")) {
    const date = new Date(time.dateTime);
    const seconds = Math.floor((Date.now() - date) / 1000);
    const text = "running" in time.dataset ? span(Math.max(0, seconds)) : ago(seconds);
    if (time.textContent !== text) Object.assign(time, { textContent: text, title: date.toLocaleString() });
  }
}

// Forms

let toastTimer;

function toast(text, tone) {
  const box = Object.assign(byId("toast"), { textContent: text, className: tone });
  box.hidePopover();
  box.showPopover(); // above any dialog
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.hidePopover(), tone === "bad" ? 9000 : 3000);
}

const sending = new WeakSet();

// send posts a form. What was typed stays in it unless the server took it.
async function send(form, body) {
  sending.add(form);
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body });
    const json = response.headers.get("Content-Type") === "application/json";
    const { note, error, go } = json ? await response.json() : { error: await response.text() };
    if (error) return toast(error, "bad");
    if (note) toast(note, "good");
    if (go) location.assign(go);
    form.closest("details")?.removeAttribute("open");
    if ("clear" in form.dataset) for (const box of all("textarea, input:not([type])", form)) box.value = "";
  } catch {
    toast("fsd did not answer. Is it still running?", "bad");
  } finally {
    sending.delete(form);
  }
}

function onSubmit(event) {
  event.preventDefault();
  const form = event.target;
  if (sending.has(form) || "save" in form.dataset) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  send(form, new URLSearchParams(new FormData(form, event.submitter)));
}

function onChange({ target }) {
  if (!target.form || !("save" in target.form.dataset)) return;
  const body = new URLSearchParams(new FormData(target.form));
  body.set("changed", target.name);
  send(target.form, body);
}

async function showEarlier(button) {
  button.disabled = true;
  const response = await fetch(button.dataset.earlier).finally(() => (button.disabled = false));
  if (!response.ok) return toast(await response.text(), "bad");
  const events = parse(await response.text());
  const log = button.closest("[data-follow]");
  const fromEnd = log.scrollHeight - log.scrollTop;
  button.replaceWith(events);
  log.scrollTop = log.scrollHeight - fromEnd;
}

function onClick(event) {
  const button = event.target.closest("button");
  if (!button) return;
  // The second half of a double click must not answer the next request.
  if (event.detail > 1 && button.form) return event.preventDefault();
  const data = button.dataset;
  if (data.open) showDialog(byId(data.open));
  if (data.earlier) showEarlier(button);
  if ("close" in data) {
    const dialog = button.closest("dialog");
    beforeClose(dialog);
    dialog.close();
  }
  if ("theme" in data) {
    const dark = root.dataset.scheme ? root.dataset.scheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.scheme = localStorage.scheme = dark ? "light" : "dark";
  }
}

function onKey(event) {
  const { key, target } = event;
  if (key === "Enter" && !event.shiftKey && !event.isComposing && target.matches(".composer textarea")) {
    event.preventDefault();
    target.form.requestSubmit();
  } else if (key === "/" && !target.matches("input, textarea, select")) {
    const box = document.querySelector(".composer[data-clear] textarea");
    if (box) event.preventDefault();
    box?.focus();
  }
}

addEventListener("DOMContentLoaded", () => {
  addEventListener("submit", onSubmit);
  addEventListener("change", onChange);
  addEventListener("click", onClick);
  addEventListener("keydown", onKey);
  addEventListener("cancel", ({ target }) => beforeClose(target), true);
  addEventListener("visibilitychange", listen);
  addEventListener("pagehide", () => stream?.close());
  setInterval(() => document.hidden && listen(), 20000);
  setInterval(tick, 1000);
  settle(all("[data-follow]"));
  listen();
});
