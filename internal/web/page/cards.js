// Every card, by host, at a size that lets them all be seen at once.

import { el } from "./dom.js";
import { count, distinct, few, gibibytes, number, percent, phrases, roughSpan, span } from "./format.js";
import { allCards, isHeld, looks, models } from "./lab.js";
import { addressWith } from "./settings.js";

const mostLarge = 32;
const mostMedium = 200;
const mostLetters = 24; // of a host's name, beside small cards
const mostTroubles = 5;

function fittingSize(lab) {
  const cards = allCards(lab).length;
  if (cards <= mostLarge || lab.hosts.length === 1) return "large";
  return cards <= mostMedium ? "medium" : "small";
}

function mark(look) {
  return el("span", { class: `mark ${look}`, "aria-hidden": "true" });
}

function holderNames(card) {
  const jobs = card.holders.filter((holder) => holder.kind !== "process");
  const isOfJob = (holder) => holder.kind === "process" && jobs.some((job) => job.user === holder.user);
  return few(distinct(card.holders.filter((holder) => !isOfJob(holder)).map((holder) => holder.name)), 2);
}

function stateText(card, now) {
  if (card.look === "idle") return `idle ${roughSpan(card.idle_since, now)}`;
  const since = card.holders.map((holder) => holder.since).filter(Boolean).sort()[0];
  return card.look === "busy" && since ? `busy ${roughSpan(since, now)}` : card.look;
}

function memoryText(card) {
  return `${gibibytes(card.memory_used_mib)}/${gibibytes(card.memory_total_mib)}G`;
}

// detailText says what holds a card, or else why it is not free.
function detailText(card) {
  if (card.look === "free") return card.memory_total_mib === null ? "" : `${gibibytes(card.memory_total_mib)}G`;
  if (card.look === "kept") return card.reason.replace(/^kept /, "");
  if (card.look === "stale") return card.holders.length > 0 ? `had ${holderNames(card)}` : "not known";
  return isHeld(card) && card.holders.length > 0 ? holderNames(card) : (card.reason ?? "");
}

function description(card, now) {
  const load = isHeld(card) && `${percent(card.utilization)} use, ${memoryText(card)}`;
  return phrases(`Card ${card.index}`, stateText(card, now), card.users.join(", "), detailText(card), load, card.model);
}

function bar(part, whole) {
  return el("span", { class: "bar", "--fill": part && whole ? Math.min(part / whole, 1) : 0 });
}

function meter(label, text, part, whole) {
  return el("div", { class: "meter" }, el("span", {}, label), el("span", {}, text), bar(part, whole));
}

function headline(card) {
  return isHeld(card) ? card.users.join(", ") || "somebody" : card.look;
}

function largeCard(card, now, showsModel) {
  return el("li", { class: `card ${card.look}`, title: description(card, now) },
    el("div", { class: "state" }, mark(card.look), el("b", {}, card.index), isHeld(card) && el("time", {}, stateText(card, now))),
    el("strong", {}, headline(card)),
    el("p", {}, detailText(card)),
    showsModel && el("p", {}, card.model),
    isHeld(card) && [
      meter("use", percent(card.utilization), card.utilization, 100),
      meter("mem", memoryText(card), card.memory_used_mib, card.memory_total_mib),
    ]);
}

function mediumCard(card, now) {
  const text = description(card, now);
  return el("li", { class: `card ${card.look}`, title: text, "aria-label": text },
    el("div", { class: "state" }, mark(card.look), el("strong", {}, headline(card))),
    isHeld(card) && [bar(card.utilization, 100), bar(card.memory_used_mib, card.memory_total_mib)]);
}

function smallCard(card, now) {
  const text = description(card, now);
  const fill = card.look === "busy" ? (card.utilization ?? 100) / 100 : null;
  return el("li", { class: `card mark ${card.look}`, title: text, "aria-label": text, "--fill": fill });
}

const cardViews = { large: largeCard, medium: mediumCard, small: smallCard };

function partitionView(partition) {
  const name = phrases(partition.name, partition.model);
  const text = `${number(partition.gpus_free)} of ${number(partition.gpus_total)} free`;
  return meter(name, text, partition.gpus_total - partition.gpus_free, partition.gpus_total);
}

function staleText(host, now) {
  return phrases(host.seen ? `stale, seen ${span(host.seen, now)} ago` : "stale, not seen yet", host.error);
}

function loadText(host) {
  return phrases(
    host.cpu_percent !== null && `CPU ${percent(host.cpu_percent)}`,
    host.memory_percent !== null && `RAM ${percent(host.memory_percent)}`,
    host.tickets.length > 0 && `${number(host.tickets.length)} waiting`);
}

function hostView(host, size, now) {
  const itsModels = models([host]);
  const isEmpty = host.cards.length + host.partitions.length === 0;
  const problems = host.stale ? [staleText(host, now)] : host.warnings;
  const attributes = { class: host.stale ? "host is-stale" : "host", "data-host": host.host, "--cards": Math.max(host.cards.length, 1) };
  return el("section", attributes,
    el("div", { class: "name" },
      el("h3", {}, el("a", { href: addressWith({ host: host.host }), title: host.host }, host.host)),
      size !== "small" && el("span", { class: "model" }, few(itsModels, 2)),
      size === "large" && !host.stale && el("span", { class: "load" }, loadText(host))),
    el("div", { class: "problems" }, size === "large" && problems.map((problem) => el("p", { class: "problem" }, problem))),
    host.cards.length > 0 && el("ul", {}, host.cards.map((card) => cardViews[size](card, now, itsModels.length > 1))),
    host.partitions.length > 0 && el("div", { class: "partitions" }, host.partitions.map(partitionView)),
    isEmpty && el("p", { class: "none" }, host.stale ? "no answer" : "no GPUs"));
}

// troublesView tells why hosts are stale, where they have no room for it themselves.
function troublesView(hosts, now) {
  const stale = hosts.filter((host) => host.stale);
  return el("div", { class: "troubles" },
    stale.slice(0, mostTroubles).map((host) => el("p", { class: "problem" }, el("b", {}, host.host), ` ${staleText(host, now)}`)),
    stale.length > mostTroubles && el("p", { class: "problem" }, `and ${count(stale.length - mostTroubles, "other stale host")}`));
}

export function cardsView(lab, chosenSize) {
  const size = Object.hasOwn(cardViews, chosenSize) ? chosenSize : fittingSize(lab);
  const hosts = lab.hosts.filter((host) => !lab.person || host.cards.length > 0);
  if (hosts.length === 0) return el("p", { class: "empty" }, "No card fits these filters.");
  const letters = Math.min(Math.max(...hosts.map((host) => host.host.length)), mostLetters);
  return [
    el("div", { class: `hosts ${size}`, "--letters": letters }, hosts.map((host) => hostView(host, size, lab.now))),
    size !== "large" && troublesView(hosts, lab.now),
  ];
}

export function legendView(lab) {
  const byLook = Map.groupBy(allCards(lab), (card) => card.look);
  return looks.filter((look) => byLook.has(look)).map((look) => el("li", {}, mark(look), `${number(byLook.get(look).length)} ${look}`));
}
