import type { MarkedToken, Token, Tokens } from 'marked';
import { MID_LINE_SEAM, markdown, SEAM, unlessTooDeep } from './syntax.ts';

/** An answer is drawn in sections of at most this many characters, and only the last is parsed and laid out again. */
export const MAX_SECTION_LENGTH = 4000;

const SEAM_LINE = `# ${SEAM}`;
/** Where a line may be cut, best first. A letter must follow, or the rest could be read as a list item or a heading. */
const PAUSES = [/(?:[.!?] |[。！？])(?=\p{L})/gu, /[ ，、；](?=\p{L})/gu];

/**
 * Cuts a finished section off a text that is too long for one. Both parts are Markdown by themselves: where the cut
 * is inside a block, the rest begins by opening that block again.
 */
export function cutSection(text: string): [section: string, rest: string] {
  const head = text.slice(0, endOfHead(text.slice(0, MAX_SECTION_LENGTH)));
  const last = lastBlock(unlessTooDeep(() => markdown.lexer(head)) ?? []);
  const lastStart = last ? head.lastIndexOf(last.raw.trimEnd()) : 0;
  if (lastStart > 0 && head.slice(0, lastStart).trim() !== '') return [text.slice(0, lastStart), text.slice(lastStart)];

  const isMidLine = !head.endsWith('\n');
  const rest = text.slice(head.length);
  // A blank line ends every block except code and lists, so nothing else has to be opened again after one.
  if (!isMidLine && /^ *\n/.test(rest) && last?.type !== 'code' && last?.type !== 'list') return [head, rest];
  const lines = reopen(last, isMidLine);
  // The last of `lines` is the margin, such as "> ". If the rest starts on a new line, it already has that margin.
  const opening = (isMidLine ? lines : lines.with(-1, '')).join('\n');
  // A long opening is dropped: if it added as much as each cut removes, the cutting would never finish.
  return [head, (opening.length < head.length / 2 ? opening : '') + rest];
}

/** Where to cut: at a line's end in the second half, or else at a pause outside any emphasis, link or code span. */
function endOfHead(text: string): number {
  const lineStart = text.lastIndexOf('\n') + 1;
  // Blank lines go with the rest, since a list item drops those at its end.
  const lineEnd = text.indexOf('\n', text.slice(0, lineStart).trimEnd().length) + 1;
  if (lineStart > text.length / 2) return lineEnd > text.length / 2 ? lineEnd : lineStart;
  const spans = unlessTooDeep(() => markdown.Lexer.lexInline(text.slice(lineStart), markdown.defaults)) ?? [];
  const plain = spans.map(({ type, raw }) => (type === 'text' ? raw : '_'.repeat(raw.length))).join('');
  // The last fifth is avoided: emphasis that opens there may close beyond `text`, and so look like plain text here.
  const latest = Math.floor(text.length * 0.8);
  for (const pause of PAUSES) {
    const ends = [...plain.matchAll(pause)].map((match) => lineStart + match.index + match[0].length);
    const end = ends.findLast((offset) => offset > text.length / 2 && offset <= latest);
    if (end !== undefined) return end;
  }
  return /[\udc00-\udfff]/.test(text.charAt(latest)) ? latest + 1 : latest;
}

/** The Markdown lines that open this block again in the next section. The last is the margin, such as "> ". */
function reopen(block: MarkedToken | undefined, isMidLine: boolean): string[] {
  switch (block?.type) {
    case 'code':
      return reopenCode(block, isMidLine);
    case 'table':
      return [...block.raw.split('\n', 2), ''];
    case 'blockquote':
      return reopen(lastBlock(block.tokens), isMidLine).map((line) => `> ${line}`);
    case 'list':
      return reopenList(block, isMidLine);
    default:
      return [SEAM_LINE, ''];
  }
}

function reopenCode({ raw, codeBlockStyle }: Tokens.Code, isMidLine: boolean): string[] {
  if (codeBlockStyle === 'indented') return ['    '];
  const [, indent = '', fence = ''] = /^( *)(`+|~+)/.exec(raw) ?? [];
  const isClosed = new RegExp(`\\n {0,3}${fence}+\\s*$`).test(raw);
  return isClosed ? [''] : [indent + fence + (isMidLine ? MID_LINE_SEAM : SEAM), indent];
}

function reopenList({ items, start }: Tokens.List, isMidLine: boolean): string[] {
  const item = items.at(-1);
  const written = /^ *\S+ {0,4}/.exec(item?.raw ?? '')?.[0] ?? '';
  // Items may all be written "1.". The true number is used only if the lines below are indented enough for it.
  const counted = written.replace(/\d+/, String(Number(start) + items.length - 1));
  const marker = counted.length === written.length || !item?.raw.trim().includes('\n') ? counted : written;
  const inner = reopen(lastBlock(item?.tokens ?? []), isMidLine).filter((line) => line !== SEAM_LINE);
  return [`${marker.replace(/\S$/, '$& ')}${SEAM_LINE}`, ...inner.map((line) => ' '.repeat(marker.length) + line)];
}

function lastBlock(tokens: Token[]): MarkedToken | undefined {
  return tokens.findLast(({ type }) => type !== 'space') as MarkedToken | undefined;
}
