// The view is in the address, as #/observable/cpu?at=2026-12-30T03:12:00Z&span=6h, so it survives a reload and Back,
// and can be passed on. at is the time looked back at, from starts a chosen span that ends there, and the rest are choices.
import { WEEK } from './format.js';

const TIMES = ['at', 'from'], EARLIEST = WEEK, LATEST = 2 ** 45;

export function readAddress() {
  const [path, query] = location.hash.replace(/^#\/?/, '').split('?');
  const [kind, name] = path.split('/'), all = Object.fromEntries(new URLSearchParams(query));
  const [at, from] = TIMES.map(key => Date.parse(all[key])).map(t => t >= EARLIEST && t <= LATEST ? t : null);
  TIMES.forEach(key => delete all[key]);
  return { path, kind, name, at, from: at && from && from < at ? Math.max(from, at - WEEK) : null, choices: all };
}

export function addressOf({ path, at, from, choices }) {
  const stamp = t => t && new Date(t).toISOString().replace('.000', '');
  const pairs = Object.entries({ at: stamp(at), from: stamp(from), ...choices }).filter(([, value]) => value);
  return `#/${path}${pairs.length ? '?' : ''}${String(new URLSearchParams(pairs)).replaceAll('%3A', ':')}`;
}

// link leads to another view of the same time, unless another time is given.
export function link(path, times) {
  const { at, from } = times ?? readAddress();
  return addressOf({ path, at, from });
}
