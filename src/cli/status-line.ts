import { dim, printable } from './terminal.ts';

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const ERASE_LINE = '\r\x1b[2K';
/** Short enough never to wrap, because ERASE_LINE clears only one row. */
const MAX_LABEL_LENGTH = 30;

/** Progress, on standard error, and only while both outputs go to a terminal. */
export class StatusLine {
  readonly #isShown = process.stderr.isTTY === true && process.stdout.isTTY === true;
  #timer: NodeJS.Timeout | undefined = undefined;

  /** Shows a spinner on an empty line. Clear it before anything else is printed. */
  wait(label: string): void {
    this.clear();
    if (!this.#isShown || process.env.TERM === 'dumb') return;
    const startedAt = performance.now();
    const text = printable(label.replace(/\s/g, ' ')).slice(0, MAX_LABEL_LENGTH);
    this.#timer = setInterval(() => {
      const ms = performance.now() - startedAt;
      const frame = FRAMES[Math.floor(ms / FRAME_MS) % FRAMES.length];
      process.stderr.write(ERASE_LINE + dim(`${frame} ${text} ${Math.floor(ms / 1000)} s`, process.stderr));
    }, FRAME_MS).unref();
  }

  clear(): void {
    if (this.#timer === undefined) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    process.stderr.write(ERASE_LINE);
  }

  /** Prints a line that is not erased. */
  note(text: string): void {
    this.clear();
    if (this.#isShown) process.stderr.write(`${dim(printable(text), process.stderr)}\n`);
  }
}
