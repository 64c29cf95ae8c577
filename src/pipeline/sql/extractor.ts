import { beginsStatement, continues, surelyBeginsStatement, surelyContinues } from './lines.ts';

type State = 'prose' | 'other-code' | 'sql' | 'between-lines' | 'done';

const FENCE = /`{3,}|~{3,}/;
const SQL_LANGUAGE = /^[ \t]*(?:[a-z]*sql\w*|postgres|hive)(?=\s)/i;
const TOKEN = /```|~~~|--|\/\*|[^`~\-/'";\n()]+|[\s\S]/y;
/** These may yet grow into a longer token. */
const TOKEN_START = /(?:`{1,2}|~{1,2}|[-/])$/y;
const CLOSERS: Record<string, string> = { "'": "'", '"': '"', '`': '`', '--': '\n', '/*': '*/' };
/** A line is judged by this much of its start while it is unfinished. */
const MAX_LOOKAHEAD = 256;

/**
 * Takes the first SQL out of a model's reply as it arrives, however its pieces are cut. What it has given cannot be
 * taken back, so it holds a line for as long as that may be prose.
 */
export class SqlExtractor {
  #isFenced = false;
  /** What followed the SQL. */
  #tail = '';
  #state: State = 'prose';
  #rest = '';
  #out = '';
  /** Whitespace goes out only once more SQL has followed it. */
  #space = '';
  #lastCharacter = '';
  #closer: string | undefined = undefined;
  #depth = 0;
  #isInBareFence = false;
  #hasSemicolon = false;
  #isLast = false;
  #awaitsLineEnd = false;

  /** Returns the SQL that this piece has made certain. */
  add(piece: string): string {
    this.#rest += piece;
    if (this.#awaitsLineEnd && !this.#isLast && !piece.includes('\n')) return '';
    this.#awaitsLineEnd = false;
    while (this.#rest !== '' && this.#step());
    const out = this.#out;
    this.#out = '';
    return out;
  }

  end(): string {
    this.#isLast = true;
    return this.add('');
  }

  /** Once the reply has ended: why the SQL that was given may have been only a draft. */
  doubtAbout(sql: string): string | undefined {
    if (this.#tail.includes('</think>'))
      return 'The SQL came from the model\'s reasoning. Set the model\'s thinkTags to "open".';
    const later =
      this.#isFenced || !FENCE.test(this.#tail) ? '' : extractSql(this.#tail.slice(this.#tail.search(FENCE)));
    const words = (text: string): string => text.replace(/[\s;]+/g, '');
    return later !== '' && words(later) !== words(sql) ? 'The model wrote more than one query' : undefined;
  }

  /** Returns false when it needs more of the reply. */
  #step(): boolean {
    if (this.#state === 'sql') return this.#closer === undefined ? this.#readToken() : this.#readQuoted(this.#closer);
    if (this.#state === 'done') {
      this.#tail += this.#take(this.#rest.length);
      return false;
    }
    const lineEnd = this.#rest.indexOf('\n');
    const line = lineEnd === -1 ? this.#rest : this.#rest.slice(0, lineEnd + 1);
    const start = line.slice(0, MAX_LOOKAHEAD);
    const isSure =
      this.#state === 'prose'
        ? surelyBeginsStatement(start)
        : this.#state === 'between-lines' && !this.#hasSemicolon && surelyContinues(start);
    if (isSure) {
      this.#begin(this.#isInBareFence);
    } else if (lineEnd === -1 && !this.#isLast) {
      this.#awaitsLineEnd = line.length >= MAX_LOOKAHEAD;
      return false;
    } else if (this.#state === 'between-lines') {
      this.#readNextLine(line);
    } else {
      this.#readProse(line);
    }
    return true;
  }

  #readProse(line: string): void {
    const fence = FENCE.exec(line);
    if (this.#state === 'prose' && beginsStatement(fence ? line.slice(0, fence.index) : line)) {
      this.#begin(this.#isInBareFence);
    } else if (fence === null) {
      // A fence that names no language is judged by its first line.
      if (this.#isInBareFence && line.trim() !== '') this.#state = 'other-code';
      this.#take(line.length);
    } else if (this.#state === 'other-code' || this.#isInBareFence) {
      [this.#state, this.#isInBareFence] = ['prose', false];
      this.#take(line.length);
    } else {
      const info = line.slice(this.#take(fence.index + fence[0].length).length);
      const language = SQL_LANGUAGE.exec(info)?.[0];
      this.#isInBareFence = language === undefined;
      if (language === undefined) return;
      this.#take(language.length);
      this.#begin(true);
    }
  }

  #readNextLine(line: string): void {
    const followsBlankLine = /\n\s*\n/.test(this.#space);
    if (line.trim() === '') this.#give(line.length);
    else if (FENCE.test(line.trimStart().slice(0, 3))) this.#state = 'done';
    else
      this.#state = (this.#hasSemicolon ? beginsStatement(line) : continues(line, followsBlankLine)) ? 'sql' : 'done';
  }

  #begin(isFenced: boolean): void {
    this.#isFenced ||= isFenced;
    this.#state = 'sql';
  }

  #readToken(): boolean {
    TOKEN.lastIndex = TOKEN_START.lastIndex = 0;
    if (!this.#isLast && TOKEN_START.test(this.#rest)) return false;
    const token = TOKEN.exec(this.#rest)?.[0] ?? '';
    if (token === '```' || token === '~~~') {
      this.#state = 'done';
      return true;
    }
    this.#give(token.length);
    this.#closer = Object.hasOwn(CLOSERS, token) ? CLOSERS[token] : undefined;
    if (token === '(' || token === ')') this.#depth += token === '(' ? 1 : -1;
    // A second statement is passed on, so that it is refused and not dropped.
    this.#hasSemicolon ||= token === ';';
    const mayEnd = token === ';' || (token === '\n' && this.#depth <= 0 && this.#lastCharacter !== ',');
    if (mayEnd && !this.#isFenced) this.#state = 'between-lines';
    return true;
  }

  #readQuoted(closer: string): boolean {
    const end = this.#rest.indexOf(closer);
    if (end === -1) {
      this.#give(this.#rest.length - (this.#isLast ? 0 : closer.length - 1));
      return false;
    }
    this.#give(closer === '\n' ? end : end + closer.length);
    this.#closer = undefined;
    return true;
  }

  #take(length: number): string {
    const taken = this.#rest.slice(0, length);
    this.#rest = this.#rest.slice(length);
    return taken;
  }

  #give(length: number): void {
    const text = this.#take(length);
    const solid = text.trimEnd();
    if (solid !== '') {
      this.#out += this.#lastCharacter === '' ? solid.trimStart() : this.#space + solid;
      this.#lastCharacter = solid.slice(-1);
      this.#space = '';
    }
    this.#space += text.slice(solid.length);
  }
}

/** SQL that ends a reply in the middle of a line, as in "The query is: SELECT …". Known only once it has ended. */
export function inlineSql(reply: string): string {
  const start = /(?:^|[:：*])\s{0,8}(`?)(?=(?:select|with)\s)/i.exec(reply.trimStart());
  if (start === null) return '';
  const rest = start.input.slice(start.index + start[0].length);
  return extractSql(start[1] ? (rest.split('`')[0] as string) : rest);
}

export function extractSql(reply: string): string {
  const extractor = new SqlExtractor();
  return extractor.add(reply) + extractor.end();
}
