// The bar that goes to any stored time.
import { h, show } from './dom.js';
import { duration, fromWall, toWall, zoneName } from './format.js';
import { glanceSpan, travel } from './parts.js';

const bar = document.getElementById('times');
const wall = t => new Date(toWall(t)).toISOString().slice(0, 19);
// goals are where the buttons lead, by name. Each is null if there is nothing that way.
let goals = {}, latest;

export function showTimeBar({ live, stored, address }) {
  latest = Date.parse(live.time);
  const oldest = Date.parse(live.oldest ?? live.time), at = address.at ?? latest;
  const { from, to } = glanceSpan({ ...live, time: new Date(at).toISOString() }, address), stride = to - from;
  const goal = t => t >= latest ? {} : { at: Math.max(t, oldest), from: address.from && Math.max(t, oldest) - stride };
  goals = {
    earlier: at > oldest && goal(at - stride),
    previous: stored?.previous && goal(Date.parse(stored.previous)),
    next: address.at && goal(stored?.next ? Date.parse(stored.next) : latest),
    later: address.at && goal(at + stride),
    now: address.at && {},
  };
  // A disabled button would lose the keyboard's focus.
  const button = (name, text, label) =>
    h('button', { type: 'button', name, 'data-key': name, title: label, 'aria-label': label, 'aria-disabled': String(!goals[name]) }, text);
  show(bar,
    button('earlier', '«', `${duration(stride)} earlier`), button('previous', '‹', 'Previous sample'),
    h('input', { type: 'datetime-local', step: 1, 'aria-label': `Time, in ${zoneName(at)}` }),
    h('span', { class: 'soft zone' }, zoneName(at)),
    button('next', '›', 'Next sample'), button('later', '»', `${duration(stride)} later`), button('now', 'Now', 'Now'));
  const field = bar.querySelector('input');
  if (document.activeElement !== field) field.value = wall(at);
}

bar.addEventListener('click', ({ target }) => goals[target.name] && travel(goals[target.name]));
bar.addEventListener('change', ({ target }) => {
  // A year that is still being typed is no time to go to.
  if (!(target.valueAsNumber > Date.UTC(1990))) return;
  const at = fromWall(target.valueAsNumber);
  travel(at < latest ? { at } : {});
});
