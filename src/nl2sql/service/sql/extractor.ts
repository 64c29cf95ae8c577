import { isProse, isUnfinished, mayBeginStatement, surelyBeginsStatement, surelyContinues } from './lines.ts';

/** Before the SQL, in the first line of a fence, in a block to skip, in the SQL, at a place where it may end, and after it. */
type State = 'prose' | 'fence-start' | 'skipping' | 'sql' | 'pause' | 'done';

const FENCE = /```|~~~/;
/** A fence with nothing after it but a language and attributes, or with the SQL itself. */
const OPENING_FENCE = /(?:`{3,9}|~{3,9}) ?([\w-]{0,30}?)(?:(?: \S+=\S+){0,9} {0,9}\r?\n| ?(?=(?:select|with)\s))/i;
const REASONING = /<(think\w{0,3}|thought|reasoning)>/;
const END_IN_FENCE = /[`~]{3}/;
const END_OUTSIDE = /[`~]{3}|<\/|[;\n]/;
/** The start of a closing fence or tag, which the next piece may complete. */
const HALF_END = /(?:[`~]{1,2}|<)$/;
/** An unfinished line is judged by this much of its start. */
const MAX_LOOKAHEAD = 256;
/** Each check for the end rereads all the SQL. Past this many, the rest of the reply counts as SQL, and fails validation. */
const MAX_END_CHECKS = 500;

/**
 * Takes the first SQL out of a model's reply as it arrives, however its pieces are cut. What it has given cannot be
 * taken back, so it holds a line for as long as that may be prose.
 */
export class SqlExtractor {
  /** What came before the SQL, apart from reasoning and other code. */
  head = '';
  sql = '';
  isFenced = false;
  /** Not yet read. In the end, what followed the SQL. */
  rest = '';
  #state: State;
  #skipUntil = FENCE;
  #given = '';
  /** Whitespace goes out only once more SQL has followed it. */
  #space = '';
  #lineBreaks = 0;
  #hasSemicolon = false;
  #awaitsLineEnd = false;
  #endChecks = 0;

  constructor(startsInSql = false) {
    this.#state = startsInSql ? 'sql' : 'prose';
  }

  /** Returns the SQL that this piece has made certain. */
  add(piece: string): string {
    this.rest += piece;
    if (this.#awaitsLineEnd && !piece.includes('\n')) return '';
    this.#awaitsLineEnd = false;
    while (this.#state !== 'done' && this.rest !== '' && (this.#state === 'sql' ? this.#readSql() : this.#readLine()));
    const given = this.#given;
    this.#given = '';
    return given;
  }

  end(): string {
    return this.add('\n');
  }

  // #readSql and #readLine return false when they need more of the reply.

  #readSql(): boolean {
    const end = (this.isFenced ? END_IN_FENCE : END_OUTSIDE).exec(this.rest);
    this.#give(end?.index ?? this.rest.length - (HALF_END.exec(this.rest.slice(-2))?.[0].length ?? 0));
    if (end === null) return false;
    const [mark] = end;
    if (mark.length === 1) {
      this.#give(1);
      // A second statement is passed on, so that it is refused and not dropped.
      this.#hasSemicolon ||= mark === ';' && this.#mayEnd() && !/--.*$/.test(this.sql.slice(-MAX_LOOKAHEAD));
      if (mark === '\n' || this.#hasSemicolon) this.#state = 'pause';
      return true;
    }
    if (this.rest.length === mark.length) return false;
    const isClosing = this.#lineBreaks > 0 || this.#mayEnd();
    if (isClosing) this.#state = 'done';
    else this.#give(mark.length);
    return true;
  }

  #readLine(): boolean {
    const length = this.rest.indexOf('\n') + 1;
    const start = this.rest.slice(0, Math.min(length || MAX_LOOKAHEAD, MAX_LOOKAHEAD)).trimStart();
    const isSure =
      this.#state === 'pause'
        ? !this.#hasSemicolon && surelyContinues(start)
        : this.#state !== 'skipping' && surelyBeginsStatement(start);
    if (isSure) {
      this.#beginSql(this.#state === 'fence-start');
    } else if (length === 0) {
      this.#awaitsLineEnd = this.rest.length >= MAX_LOOKAHEAD;
      return false;
    } else if (this.#state === 'pause') {
      this.#readAfterPause(this.rest.slice(0, length));
    } else {
      this.#readBeforeSql(this.rest.slice(0, length));
    }
    return true;
  }

  #readBeforeSql(line: string): void {
    if (this.#state === 'skipping') {
      const end = this.#skipUntil.exec(line);
      if (end) this.#state = 'prose';
      this.#take(end ? end.index + end[0].length : line.length);
    } else if (this.#state === 'fence-start') {
      // A fence that does not say "sql" is judged by its first line.
      if (line.trim() === '') this.#take(line.length);
      else if (mayBeginStatement(line.trimStart())) this.#beginSql(true);
      else [this.#state, this.#skipUntil] = ['skipping', FENCE];
    } else {
      const opening = REASONING.exec(line) ?? OPENING_FENCE.exec(line);
      this.head += this.#take(opening?.index ?? line.length);
      if (opening === null) return;
      const [marker, name = ''] = opening;
      this.#take(marker.length);
      if (marker.startsWith('<')) [this.#state, this.#skipUntil] = ['skipping', new RegExp(`</${name}>`)];
      else if (/sql|postgres/i.test(name)) this.#beginSql(true);
      else this.#state = 'fence-start';
    }
  }

  #readAfterPause(line: string): void {
    const text = line.trimStart();
    if (text === '') this.#give(line.length);
    else if (this.#hasSemicolon) this.#state = mayBeginStatement(text) ? 'sql' : 'done';
    else if (FENCE.test(text.slice(0, 3))) this.#state = 'done';
    else this.#state = isProse(text, this.#lineBreaks > 1) && this.#mayEnd() ? 'done' : 'sql';
  }

  #mayEnd(): boolean {
    return ++this.#endChecks <= MAX_END_CHECKS && !isUnfinished(this.sql);
  }

  #beginSql(isFenced: boolean): void {
    this.isFenced ||= isFenced;
    this.#state = 'sql';
  }

  #take(length: number): string {
    const taken = this.rest.slice(0, length);
    this.rest = this.rest.slice(length);
    return taken;
  }

  #give(length: number): void {
    const text = this.#take(length);
    const solid = text.trimEnd();
    if (solid !== '') {
      const piece = this.sql === '' ? solid.trimStart() : this.#space + solid;
      this.sql += piece;
      this.#given += piece;
      [this.#space, this.#lineBreaks] = ['', 0];
    }
    const space = text.slice(solid.length);
    this.#space += space;
    if (space.includes('\n')) this.#lineBreaks++;
  }
}
