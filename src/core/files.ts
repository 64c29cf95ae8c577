/** The product was called or set up wrongly, as opposed to having failed. */
export class UsageError extends Error {}

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'this user may not read it',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text. Save it as UTF-8',
};

export function readError(path: string, error: unknown): UsageError {
  const { code = '', message } = error as Error & { code?: string };
  return new UsageError(`Cannot read ${path}: ${REASONS[code] ?? message}.`);
}

/** `readFile` is passed in, because this folder also runs where there is no file system. */
export async function readJsonFile(path: string, readFile: (path: string) => Promise<Uint8Array>): Promise<unknown> {
  let text = '';
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
    return JSON.parse(text);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw readError(path, error);
    if (text.trim() === '') throw new UsageError(`${path} is empty.`);
    // The parser's own message quotes the text, which may hold a key.
    const lines = text.trimEnd().split(/(?<=\n|\r(?!\n))/);
    const advice = hasMistake(text)
      ? 'JSON needs double quotes, and allows no comments or trailing commas.'
      : 'The file ends too soon: a bracket or a value is missing.';
    throw new UsageError(`${path} is not valid JSON at line ${firstBadLine(lines)}. ${advice}`);
  }
}

/** V8 gives no position for an unexpected token, so this bisects for the fewest lines that hold a mistake. */
function firstBadLine(lines: string[]): number {
  let [good, bad] = [0, lines.length];
  while (bad - good > 1) {
    const middle = (good + bad) >>> 1;
    if (hasMistake(lines.slice(0, middle).join(''))) bad = middle;
    else good = middle;
  }
  return bad;
}

/** Whether JSON that begins with this text is invalid, whatever follows. */
function hasMistake(start: string): boolean {
  try {
    JSON.parse(start);
    return false;
  } catch (error) {
    const { message } = error as SyntaxError;
    const position = / at position (\d+) \(line \d+ column \d+\)$/.exec(message)?.[1];
    return position === undefined ? message !== 'Unexpected end of JSON input' : Number(position) < start.length;
  }
}
