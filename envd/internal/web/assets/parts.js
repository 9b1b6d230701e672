// Small pieces that several views share.
import { h } from './dom.js';

const has = (o, kind) => ['high', 'low'].find(direction => o.classes?.some(c => c.name === `${o.name}_${direction}_${kind}`));

// verdict puts an observable's or an incident's level in words. Its tone is critical, odd, unusual, calm or none.
export function verdict({ level, direction, limit }) {
  const arrow = direction === 'low' ? '▼' : '▲';
  if (limit) return { tone: 'critical', text: `${arrow} Past its limit` };
  switch (level) {
    case 'anomalous': return { tone: 'odd', text: `${arrow} Anomalous` };
    case 'dev3': case 'dev2': return { tone: 'unusual', text: `${arrow} ${level.at(-1)} deviations` };
    case 'dev1': return { tone: 'calm', text: `${arrow} 1 deviation` };
    case 'normal': return { tone: 'calm', text: 'Normal' };
    case 'learning': return { tone: 'none', text: 'Learning' };
    default: return { tone: 'none', text: 'No reading' };
  }
}

// standing is an observable's verdict, given that limits and held classes count too.
export function standing(o) {
  if (has(o, 'limit')) return verdict({ limit: true, direction: has(o, 'limit') });
  if (o.level !== 'anomalous' && has(o, 'anomalous')) return { tone: 'odd', text: 'Lately anomalous', held: true };
  return verdict(o);
}

export const badge = ({ tone, text }) => h('span', { class: `badge ${tone}` }, text);

export const section = (key, title, aside, ...content) =>
  h('section', { 'data-key': key, id: key }, h('div', { class: 'heading' }, h('h2', {}, title), aside), content);

export const facts = pairs =>
  h('dl', { class: 'facts' }, pairs.filter(Boolean).map(([term, value]) => h('div', {}, h('dt', {}, term), h('dd', {}, value))));

// choice is a button that sets one of the reader's choices.
export const choice = (choices, name, value, text) =>
  h('button', { type: 'button', 'data-choice': name, 'data-value': value, 'aria-pressed': String(choices[name] === value) }, text);

export const back = () => h('a', { class: 'back', href: '#/' }, '← Whole host');
