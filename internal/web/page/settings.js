// The filters and the other choices. They live in the address, so a view can be bookmarked and Back undoes a step.

import { byID, el, render } from "./dom.js";
import { distinct } from "./format.js";

const filters = ["person", "host", "model"];
const names = [...filters, "size", "by", "days"];

export const settings = {};

function readAddress() {
  const query = new URLSearchParams(location.search);
  for (const name of names) settings[name] = query.get(name) ?? "";
}

// addressWith returns the address of this view with some changes. It has no token, which a cookie keeps.
export function addressWith(changes) {
  const query = new URLSearchParams(Object.entries({ ...settings, ...changes }).filter(([, value]) => value));
  return `${location.pathname}${query.size > 0 ? "?" : ""}${query}`;
}

export function watchSettings(onChange) {
  const changed = () => {
    readAddress();
    onChange();
  };
  const goTo = (address) => {
    history.pushState(null, "", address);
    changed();
  };
  const clear = () => {
    if (filters.some((name) => settings[name])) goTo(addressWith({ person: "", host: "", model: "" }));
  };

  readAddress();
  history.replaceState(null, "", addressWith({}));
  addEventListener("popstate", changed);
  for (const name of names) {
    byID(name).addEventListener("input", (event) => {
      history.replaceState(null, "", addressWith({ [name]: event.target.value }));
      changed();
    });
  }
  byID("clear").addEventListener("click", clear);
  addEventListener("click", (event) => {
    const link = event.target.closest("main a");
    if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      goTo(link.href);
      byID("cards-title").focus();
    }
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      clear();
    } else if (event.key === "/" && event.target !== byID("host")) {
      event.preventDefault();
      byID("host").focus();
    }
  });
}

export function drawSettings({ people, hosts, models }) {
  const options = (values) => distinct(values).sort().map((value) => el("option", { value }, value));
  render(byID("person"), el("option", { value: "" }, "All"), options([...people, settings.person]));
  render(byID("model"), el("option", { value: "" }, "All"), options([...models, settings.model]));
  render(byID("host-names"), options(hosts));
  for (const name of names) {
    if (byID(name).value !== settings[name]) byID(name).value = settings[name];
  }
  byID("clear").hidden = !filters.some((name) => settings[name]);
}
