// Keeps the page in step with the daemon and with the address bar.
import { addressOf, link, readAddress } from './address.js';
import { acceptLink, api } from './api.js';
import { h, show } from './dom.js';
import { clock, moment, setZone, visible, zoneName } from './format.js';
import { incidentView } from './incident.js';
import { observableView } from './observable.js';
import { overview } from './overview.js';
import { serviceView } from './services.js';
import { showTimeBar } from './timebar.js';

const FASTEST = 2e3, SLOWEST = 10e3;
// History is read again only after this many times as long as the last reading took.
const REST = 30;
const VIEWS = new Map([['observable', observableView], ['incident', incidentView], ['service', serviceView]]);

const main = document.getElementById('view');
// live is the latest sample, stored the one at the time looked at, and now whichever of them is shown.
// records are the incidents and episodes, and data is the view's own.
const state = { live: null, stored: null, now: null, records: null, data: {}, address: null };
// places remember, for each address, what it showed and where the reader was.
const places = new Map();
let view, timer, trouble, lastRead = {}, round = 0;

function shown({ live, address }, stored) {
  if (!address.at) return live;
  return stored && { ...live, ...stored, host: live.host, verdict: stored.host ?? {}, notices: [], past: true };
}

function explain(error) {
  if (error.status) return `The daemon could not answer: ${error.message}`;
  const from = state.live && !state.address.at ? ` What you see is from ${moment(Date.parse(state.live.time), true)}.` : '';
  return `The daemon cannot be reached.${from} If it has moved, “envd link” on the host gives its address. Trying again…`;
}

const locked = () => [
  h('h1', {}, 'This page needs its link'),
  h('p', {}, 'Run ', h('code', {}, 'envd link'), ' on the host, with sudo for the system’s daemon, and paste what it prints.'),
  h('input', { type: 'password', id: 'link', autocomplete: 'off', 'aria-label': 'The link', placeholder: 'http://…/?token=…' }),
];

function render() {
  const { live, address } = state, time = live && Date.parse(live.time), refused = trouble?.status === 401;
  const warning = !refused && (trouble ? explain(trouble) : live && !live.fresh && `The daemon answers, but has taken no sample since ${moment(time, true)}.`);
  show(document.getElementById('trouble'), warning && h('p', {}, warning));
  document.body.classList.toggle('stale', !!warning);
  document.body.classList.toggle('past', !!address.at);
  if (refused) return show(main, locked());
  if (!live) return;
  state.now = shown(state, state.stored);
  document.title = [view.title, address.at && moment(address.at), live.host + (live.simulated ? ' (simulated)' : ''), 'Homeostat'].filter(Boolean).join(' · ');
  show(document.getElementById('pulse'),
    h('strong', {}, visible(live.host)), live.simulated && h('span', { class: 'badge simulated' }, 'Simulated'),
    h('time', { class: 'soft', datetime: live.time, title: 'The latest sample' }, `${clock(time, true)} ${zoneName(time)}`));
  showTimeBar(state);
  show(main, state.now ? view.render(state) : h('p', { class: 'soft' }, state.records && lastRead.sample ? 'No sample is stored yet.' : 'Reading history…'));
}

// refresh asks for the latest sample, and for history if that is due. A later call overtakes it.
async function refresh() {
  const mine = ++round, { address } = state;
  clearTimeout(timer);
  try {
    const live = await api.now(), sample = address.at ?? Date.parse(live.time);
    if (mine !== round) return;
    setZone(live.offsets);
    state.live = live;
    trouble = null;
    if (sample !== lastRead.sample && !(performance.now() < lastRead.restUntil)) {
      if (!address.at) render();
      const began = performance.now();
      const records = await api.incidents(), stored = await api.find('moment', { at: sample }), now = shown(state, stored);
      const data = now ? await view.read({ now, address, records }) : {};
      if (mine !== round) return;
      Object.assign(state, { records, stored, data });
      lastRead = { sample, restUntil: performance.now() + Math.min(REST * (performance.now() - began), 6 * SLOWEST) };
    }
  } catch (error) {
    if (mine !== round) return;
    trouble = error;
  }
  const pause = trouble ? FASTEST : Math.max(FASTEST, Math.min(state.live.interval_seconds * 500, SLOWEST));
  timer = setTimeout(() => document.hidden || refresh(), pause);
  document.body.classList.remove('loading');
  render();
}

function reread() {
  lastRead = {};
  refresh();
}

function navigate() {
  const before = state.address, address = state.address = readAddress();
  if (before) places.set(addressOf(before), { data: state.data, stored: state.stored, scroll: scrollY, href: document.activeElement.getAttribute('href') });
  if (places.size > 20) places.delete(places.keys().next().value);
  // At another time, the same view keeps the reader's place, and what it showed until the new has been read.
  if (before?.path === address.path) {
    document.body.classList.add('loading');
    return reread();
  }
  const place = places.get(addressOf(address));
  view = address.name && VIEWS.has(address.kind) ? VIEWS.get(address.kind)(address.name) : overview();
  state.data = place?.data ?? {};
  if (before?.at !== address.at) state.stored = place?.stored;
  show(main);
  render();
  const followed = [...main.querySelectorAll('a')].find(a => a.getAttribute('href') === place?.href);
  if (before) (followed ?? main).focus({ preventScroll: true });
  scrollTo(0, place?.scroll ?? 0);
  reread();
}

function choose(name, value) {
  state.address.choices[name] = value;
  if (name === 'span') state.address.from = null;
  history.replaceState(null, '', addressOf(state.address));
  render();
}

main.addEventListener('click', ({ target }) => {
  const button = target.closest('button[data-choice]');
  if (!button) return;
  choose(button.dataset.choice, button.dataset.value);
  reread();
});
main.addEventListener('input', ({ target }) => {
  if (target.dataset.choice) choose(target.dataset.choice, target.value);
  else if (acceptLink(target.value)) reread();
});
// An incident has its own time, so going to another leaves it.
addEventListener('travel', ({ detail: { at, from } }) => {
  const times = { at: at && Math.round(at), from: from && Math.round(from) };
  location.hash = state.address.kind === 'incident' ? link('', times) : addressOf({ ...state.address, ...times });
});
document.addEventListener('visibilitychange', () => document.hidden || refresh());
history.scrollRestoration = 'manual';
if (acceptLink(location.search)) history.replaceState(null, '', location.pathname + location.hash);
addEventListener('hashchange', navigate);
navigate();
