// Values and times in the words that the command line uses. Times are Unix milliseconds, told in the host's zone.

export const MINUTE = 60e3, HOUR = 60 * MINUTE, DAY = 24 * HOUR, WEEK = 7 * DAY;

function figures(value) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e6)) return value.toExponential(2);
  return size >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3)));
}

function scaled(value, step, suffixes) {
  let i = 0;
  for (; i < suffixes.length - 1 && Math.round(Math.abs(value)) >= step; i++) value /= step;
  return figures(value) + suffixes[i];
}

const number = value => Math.abs(value) < 1e6 ? figures(value) : scaled(value / 1e6, 1000, ['M', 'G', 'T', 'P']);
const bytes = value => scaled(Math.round(value), 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']);

export function amount(value, unit) {
  if (value == null) return '–';
  if (Math.abs(value) < (!unit || unit === 'seconds' ? 1e-9 : 1e-4)) value = 0; // The remainder of a decayed average.
  switch (unit) {
    case 'percent': return figures(Math.round(value * 100) / 100) + '%';
    case 'bytes': return bytes(value);
    case 'bytes/s': return bytes(value) + '/s';
    case '1/s': return number(value) + '/s';
    case 'seconds': return (value < 0 ? '-' : '') + duration(Math.abs(value) * 1000);
    case 'celsius': return figures(value) + ' °C';
    default: return number(value);
  }
}

export const expectation = ({ expected, stddev, level }, unit) =>
  expected == null ? (level === 'unjudged' ? 'not kept' : 'not learned yet') : `${amount(expected, unit)} ± ${amount(stddev, unit)}`;

export function duration(ms) {
  if (ms < 1000) return figures(ms) + 'ms';
  if (ms < MINUTE) return figures(ms / 1000) + 's';
  const [large, largeName, small, smallName] =
    ms < HOUR ? [MINUTE, 'm', Infinity] : ms < DAY ? [HOUR, 'h', MINUTE, 'm'] : [DAY, 'd', HOUR, 'h'];
  const rest = Math.floor(ms % large / small);
  return Math.floor(ms / large) + largeName + (rest ? ` ${rest}${smallName}` : '');
}

// length is a duration to the second.
export const length = ms => duration(Math.max(1000, Math.round(ms / 1000) * 1000));

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;
export const sentence = text => text && text[0].toUpperCase() + text.slice(1);

// visible shows control characters, and those that would reorder the text around them, as escapes.
export const visible = text => text.replace(/[\p{Cc}\p{Cf}]/gu, c => `\\u{${c.codePointAt(0).toString(16)}}`);

let offsets = [{ from: 0, seconds: 0, name: 'UTC' }];
export const setZone = list => { offsets = list; };
const offsetAt = t => offsets.findLast(offset => offset.from <= t) ?? offsets[0];
export const zoneName = t => offsetAt(t).name;

// toWall gives the number whose UTC fields are the host's wall clock at t; fromWall undoes it.
export const toWall = t => t + offsetAt(t).seconds * 1000;
export const fromWall = wall => wall - offsetAt(wall - offsetAt(wall).seconds * 1000).seconds * 1000;

const fields = t => new Date(toWall(t)).toUTCString().replace(',', '').split(' ');
export const dayName = t => fields(t)[0];
export const date = t => `${dayName(t)} ${Number(fields(t)[1])} ${fields(t)[2]}`;
export const clock = (t, seconds = false) => fields(t)[4].slice(0, seconds ? 8 : 5);
export const moment = (t, seconds = false) => `${date(t)} ${clock(t, seconds)}`;

// weekAround gives the span from Monday to Monday that holds t.
export function weekAround(t) {
  const firstMonday = 4 * DAY;
  const start = Math.floor((toWall(t) - firstMonday) / WEEK) * WEEK + firstMonday;
  return { from: fromWall(start), to: fromWall(start + WEEK) };
}
