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
    if (!/^\s*[{[]/.test(text)) throw new UsageError(`${path} is not valid JSON: it must start with { or [.`);
    // The parser's own message quotes the text, which may hold a key.
    const position = /at position (\d+)/.exec(error.message)?.[1];
    const where = position ? ` at line ${text.slice(0, Number(position)).split('\n').length}` : '';
    throw new UsageError(`${path} is not valid JSON${where}. JSON allows no comments or trailing commas.`);
  }
}
