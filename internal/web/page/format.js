// How figures are written.

const minute = 60;
const hour = 60 * minute;
const day = 24 * hour;

export function secondsBetween(from, to) {
  return Math.max(0, (new Date(to) - new Date(from)) / 1000);
}

// span tells how long it is between two times, as in 3h 05m.
export function span(from, to) {
  const seconds = Math.floor(secondsBetween(from, to));
  const whole = (unit, within) => Math.floor((seconds % within) / unit);
  if (seconds < minute) return `${seconds}s`;
  if (seconds < hour) return `${whole(minute, hour)}m`;
  if (seconds < day) return `${whole(hour, day)}h ${String(whole(minute, hour)).padStart(2, "0")}m`;
  return `${whole(day, Infinity)}d ${whole(hour, day)}h`;
}

// roughSpan has only the largest unit.
export function roughSpan(from, to) {
  return span(from, to).split(" ")[0];
}

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export function number(value) {
  return wholeNumbers.format(value);
}

// amount keeps a decimal where it matters.
export function amount(value) {
  return value > 0 && value < 10 ? value.toFixed(1) : number(value);
}

export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function percent(value) {
  return value === null ? "?" : `${Math.round(value)}%`;
}

export function gibibytes(mib) {
  return mib === null ? "?" : amount(mib / 1024);
}

// phrases joins those that are not empty.
export function phrases(...parts) {
  return parts.filter(Boolean).join(" · ");
}

// few names the first items, and counts the others.
export function few(items, most) {
  if (items.length <= most) return items.join(", ");
  return `${items.slice(0, most).join(", ")} and ${number(items.length - most)} more`;
}

export function distinct(items) {
  return [...new Set(items.filter(Boolean))];
}

export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
