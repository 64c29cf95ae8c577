import { isObject, parseJson } from '../core/json.ts';
import { BareJsonScanner } from './bare-json.ts';

/**
 * The arguments that a call's pieces stand for. They are the pieces joined, unless that is not JSON and the server
 * evidently sent the same arguments more than once.
 */
export function argumentsOf(pieces: readonly string[]): string {
  const joined = pieces.join('');
  if (parseJson(joined) !== undefined) return joined;
  const last = pieces.at(-1) ?? '';
  const grows = pieces.every(
    (piece, at) => isEmptyObject(piece) || piece.startsWith(pieces[at - 1]?.replace(/^\{\}$/, '') ?? ''),
  );
  if (grows && !isEmptyObject(last) && isObject(parseJson(last))) return last;
  return soleObject(joined) ?? joined;
}

export function isEmptyObject(text: string): boolean {
  return /^\s*\{\s*\}\s*$/.test(text);
}

/** Equal for two spellings of the same arguments. It does not parse them, which would round long numbers. */
export function spellingFree(json: string): string {
  let isInString = false;
  return json.replace(/\\u[\da-f]{4}|\\.|"|\s+/gi, (token) => {
    if (token === '"') isInString = !isInString;
    if (token.length === 6 && token.startsWith('\\u')) return String.fromCharCode(Number.parseInt(token.slice(2), 16));
    return isInString || token.trim() !== '' ? token : '';
  });
}

/** Of objects back to back, the one that holds all that the others do. */
function soleObject(text: string): string | undefined {
  const objects: string[] = [];
  new BareJsonScanner(Infinity, (object) => objects.push(object)).line(text);
  if (objects.join('').replace(/\s+/g, '') !== text.replace(/\s+/g, '')) return undefined;
  const spellings = objects.map(spellingFree);
  const fullest = spellings.reduce((best, spelling) => (spelling.length > best.length ? spelling : best), '');
  const isPart = (spelling: string): boolean =>
    spelling === '{}' || spelling === fullest || fullest.startsWith(`${spelling.slice(0, -1)},`);
  const sole = objects[spellings.indexOf(fullest)];
  return sole !== undefined && spellings.every(isPart) && isObject(parseJson(sole)) ? sole : undefined;
}
