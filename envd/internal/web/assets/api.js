// Asks the daemon, and proves the token to it.

const PATIENCE = 8e3, READ_PATIENCE = 25e3, MOST_GLANCES = 200;

// The token stays with this tab. Other tabs, such as one that a mail opens, get only a key that dies with the daemon,
// so that whoever takes its port later gains nothing by them. Unlike a cookie, neither goes to other ports.
export function acceptLink(text) {
  const token = text.match(/[?&]token=(\w+)/)?.[1];
  if (token) sessionStorage.token = token;
  return !!token;
}

// renewKey derives the key from the token. Browsers give a page on loopback the means for that. On a network,
// plain HTTP has shown the token to listeners already.
async function renewKey(signal) {
  const { token } = sessionStorage;
  if (!token || !crypto.subtle) return token ?? localStorage.getItem('key');
  const nonce = await (await fetch('nonce', { signal })).arrayBuffer();
  const secret = await crypto.subtle.importKey('raw', new TextEncoder().encode(token), { name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
  const mac = new Uint8Array(await crypto.subtle.sign('HMAC', secret, nonce));
  return Array.from(mac, byte => byte.toString(16).padStart(2, '0')).join('');
}

let key, interval;

async function get(path, parameters = {}, signal = AbortSignal.timeout(READ_PATIENCE)) {
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, { headers: { Authorization: `Bearer ${key}` }, signal });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

const whole = ({ from, to }) => ({ from: Math.floor(from), to: Math.ceil(to) });

// read gives the charts of some observables by name, each with what is needed to draw it.
async function read(path, observables, span, more) {
  if (observables.length === 0) return {};
  const charts = await get(path, { names: observables.map(o => o.name).join(), ...whole(span), ...more });
  return Object.fromEntries(observables.map(({ name, unit }) => [name, { ...charts[name], ...span, name, unit, interval }]));
}

export const api = {
  // now begins each round, since the daemon may have restarted.
  async now() {
    const signal = AbortSignal.timeout(PATIENCE);
    key = await renewKey(signal);
    const now = await get('now', {}, signal);
    localStorage.setItem('key', key);
    interval = now.interval_seconds * 1000;
    return now;
  },
  incidents: () => get('incidents'),
  find: (path, parameters) => get(path, parameters).catch(error => error.status === 404 ? null : Promise.reject(error)),
  span: span => get('span', whole(span)),
  charts: (observables, span, more) => read('charts', observables, span, more),
  async glance(observables, span) {
    const all = {};
    for (let i = 0; i < observables.length; i += MOST_GLANCES) Object.assign(all, await read('glance', observables.slice(i, i + MOST_GLANCES), span));
    return all;
  },
};
