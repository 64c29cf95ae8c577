export interface SourceLine {
  number: number;
  text: string;
}

const LINES_BEFORE = 4;
const LINES_AFTER = 2;
const MAX_LINE_LENGTH = 1000;

/** The lines around a given line. What is not UTF-8 shows as U+FFFD. */
export async function excerptOf(chunks: AsyncIterable<Uint8Array>, line: number): Promise<SourceLine[]> {
  const excerpt: SourceLine[] = [];
  let number = 0;
  for await (const lines of linesOf(chunks)) {
    for (const text of lines) {
      if (++number > line + LINES_AFTER) return excerpt;
      if (number >= line - LINES_BEFORE) excerpt.push({ number, text: shortened(text) });
    }
  }
  return excerpt;
}

/** As the decoder counts them: LF, CR and CRLF each end a line. */
async function* linesOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string[], void> {
  const utf8 = new TextDecoder();
  let open = '';
  for await (const chunk of chunks) {
    // A CR at the very end may be half of a CRLF.
    const lines = (open + utf8.decode(chunk, { stream: true })).split(/\r\n|\n|\r(?!$)/);
    open = shortened(lines.pop() ?? '');
    yield lines;
  }
  if (open !== '') yield [open];
}

/** Shortens a long line in the middle, because the fault in a truncated line is at its end. */
function shortened(line: string): string {
  const half = MAX_LINE_LENGTH / 2;
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, half)} … ${line.slice(-half)}` : line;
}
