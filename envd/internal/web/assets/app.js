// Keeps the page in step with the daemon and with the address bar.
import { h, show } from './dom.js';
import { clock, moment, setZone, visible, zoneName } from './format.js';
import { incidentView } from './incidents.js';
import { observableView } from './observable.js';
import { overview } from './overview.js';
import { serviceView } from './services.js';

const FASTEST = 2e3, SLOWEST = 10e3, PATIENCE = 8e3, READ_PATIENCE = 25e3;
// History is read again only after this many times as long as the last reading took.
const REST = 30;

const token = new URLSearchParams(location.search).get('token');
const main = document.getElementById('view');
const state = { now: null, incidents: [], data: {}, choices: { gravity: 'serious', week: 'this', filter: '' } };
// places remember, for each address, what it showed and where the reader was.
const places = new Map();
let key, view, address, timer, trouble, lastRead = {}, round = 0;

// sessionKey proves the token to this run of the daemon alone. Browsers give a page on loopback the means
// for that. On a network, plain HTTP has shown the token to listeners already.
async function sessionKey(signal) {
  if (!crypto.subtle) return token;
  const nonce = await (await fetch('nonce', { signal })).arrayBuffer();
  const secret = await crypto.subtle.importKey('raw', new TextEncoder().encode(token), { name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
  const mac = new Uint8Array(await crypto.subtle.sign('HMAC', secret, nonce));
  return Array.from(mac, byte => byte.toString(16).padStart(2, '0')).join('');
}

async function get(path, parameters = {}) {
  const signal = AbortSignal.timeout(path === 'now' ? PATIENCE : READ_PATIENCE);
  if (path === 'now') key = await sessionKey(signal); // Each round begins with it, and the daemon may have restarted.
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, { headers: { Authorization: `Bearer ${key}` }, signal });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

const whole = ({ from, to }) => ({ from: Math.floor(from), to: Math.ceil(to) });
const dress = (chart, name, unit, span) => ({ ...chart, ...span, name, unit, interval: state.now.interval_seconds * 1000 });

const api = {
  find: (path, parameters) => get(path, parameters).catch(error => error.status === 404 ? null : Promise.reject(error)),
  chart: (name, unit, span) => get('series', { name, ...whole(span) }).then(
    chart => dress(chart, name, unit, span),
    error => error.status ? { error: error.message } : Promise.reject(error)),
  async glance(observables, span, service = '') {
    const charts = await get('glance', { service, ...whole(span) });
    return Object.fromEntries(observables.filter(o => charts[o.name]).map(o => [o.name, dress(charts[o.name], o.name, o.unit, span)]));
  },
};

function explain(error) {
  if (error.status === 401) return 'The token in this link is no longer valid. Run “envd link” on the host for the new one.';
  if (error.status) return `The daemon could not answer: ${error.message}`;
  const shown = state.now ? ` What you see is from ${moment(Date.parse(state.now.time), true)}.` : '';
  return `The daemon cannot be reached.${shown} Trying again…`;
}

function render() {
  const { now } = state, time = now && Date.parse(now.time);
  const warning = trouble ?? (now && !now.fresh && `The daemon answers, but has taken no sample since ${moment(time, true)}.`);
  show(document.getElementById('trouble'), warning && h('p', {}, warning));
  document.body.classList.toggle('stale', !!warning);
  if (!now) return;
  document.title = [view.title, now.host + (now.simulated ? ' (simulated)' : ''), 'Homeostat'].filter(Boolean).join(' · ');
  show(document.getElementById('pulse'),
    h('strong', {}, visible(now.host)), now.simulated && h('span', { class: 'badge simulated' }, 'Simulated'),
    h('time', { class: 'soft', datetime: now.time, title: 'The latest sample' }, `${clock(time, true)} ${zoneName(time)}`));
  show(main, view.render(state));
}

// refresh asks for the latest sample, and for history if that is due. A later call overtakes it.
async function refresh() {
  const mine = ++round;
  clearTimeout(timer);
  try {
    const now = await get('now');
    if (mine !== round) return;
    setZone(now.offsets);
    state.now = now;
    if (now.time !== lastRead.sample && !(performance.now() < lastRead.restUntil)) {
      render();
      const began = performance.now();
      const incidents = await get('incidents'), data = await view.read(api, state);
      if (mine !== round) return;
      Object.assign(state, { incidents, data });
      lastRead = { sample: now.time, restUntil: performance.now() + Math.min(REST * (performance.now() - began), 6 * SLOWEST) };
    }
    trouble = null;
  } catch (error) {
    if (mine !== round) return;
    trouble = explain(error);
  }
  const pause = trouble ? FASTEST : Math.max(FASTEST, Math.min(state.now.interval_seconds * 500, SLOWEST));
  timer = setTimeout(() => document.hidden || refresh(), pause);
  render();
}

function reread() {
  lastRead = {};
  refresh();
}

function navigate() {
  if (view) places.set(address, { data: state.data, scroll: scrollY, link: document.activeElement.getAttribute('href') });
  if (places.size > 20) places.delete(places.keys().next().value);
  address = location.hash.slice(2);
  const [kind, name] = address.split('/'), place = places.get(address), first = !view;
  const views = new Map([['observable', observableView], ['incident', incidentView], ['service', serviceView]]);
  view = name && views.has(kind) ? views.get(kind)(name) : overview();
  state.data = place?.data ?? {};
  show(main);
  render();
  const link = [...main.querySelectorAll('a')].find(a => a.getAttribute('href') === place?.link);
  if (!first) (link ?? main).focus({ preventScroll: true });
  scrollTo(0, place?.scroll ?? 0);
  reread();
}

main.addEventListener('click', ({ target }) => {
  const button = target.closest('button[data-choice]');
  if (!button) return;
  state.choices[button.dataset.choice] = button.dataset.value;
  render();
  reread();
});
main.addEventListener('input', ({ target }) => {
  state.choices[target.dataset.choice] = target.value;
  render();
});
document.addEventListener('visibilitychange', () => document.hidden || refresh());
history.scrollRestoration = 'manual';
addEventListener('hashchange', navigate);
navigate();
