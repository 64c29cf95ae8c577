import { styleText } from 'node:util';
import { InvalidArgumentError } from 'commander';
import type { AnswerEvent } from '../core/events.ts';
import { StepBreaks } from '../core/flat-text.ts';
import { STEP_BREAK } from '../core/parts.ts';

export const EXIT = { ok: 0, failed: 1, usage: 2, interrupted: 130 } as const;

export { UsageError } from '../core/files.ts';

const MAX_NOTE_LENGTH = 200;

// Everything that can move the cursor or start an escape sequence. CRLF is only a line break.
const CONTROLS = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)/g;

/** Shows control characters instead of letting the terminal obey them. */
export function printable(text: string): string {
  return text.replace(CONTROLS, (control) => {
    const code = control.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : '\ufffd';
  });
}

/** `JSON.stringify` leaves DEL and the C1 controls as they are, and a terminal would obey them. */
export function toJson(value: unknown, indent?: number): string {
  const escaped = (control: string): string => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, undefined, indent).replace(/[\x7f-\x9f]/g, escaped);
}

export function printError(message: string): void {
  process.stderr.write(`tokenwire: ${printable(message.replace(/\s*\n\s*/g, ' '))}\n`);
}

/** Printed text cannot be taken back, so a script must not take the output for the answer. */
export function reportRetraction(): void {
  printError('The model took back text that was already printed. Use --json for the answer alone.');
  process.exitCode = EXIT.failed;
}

/** Ends the process quietly once nobody reads its output, as after `| head`. */
export function exitOnClosedPipe(): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') printError(`Cannot write the output: ${error.message}`);
    process.exit(error.code === 'EPIPE' ? EXIT.ok : EXIT.failed);
  });
}

/** Prints an answer as it arrives. A pipe gets the exact text and nothing else; a terminal also gets reasoning, results and sources. */
export class AnswerPrinter {
  readonly #isTerminal = process.stdout.isTTY === true;
  readonly #breaks = new StepBreaks();
  /** Whether text has been printed that the model then took back. */
  hasRetracted = false;
  #hasText = false;
  /** The text since a `replace`. It waits for the finish, because a spent quota replaces the text and then fails. */
  #replacement: string | undefined = undefined;
  #pending = '';
  #sources = '';
  #lastKind: string | undefined = undefined;
  #endsLine = true;

  add(given: AnswerEvent): void {
    const event = this.#breaks.apply(given);
    if (event.type === 'replace') this.#replacement = event.text;
    else if (event.type === 'reset') this.hasRetracted ||= this.#hasText;
    else if (event.type === 'finish') this.#writeReplacement();
    else if (event.type === 'text' && this.#replacement !== undefined) this.#replacement += event.text;
    else if (event.type === 'text' || event.type === 'refusal') this.#write('text', event.text);
    else if (event.type === 'reasoning' && this.#isTerminal) this.#write('reasoning', event.text);
    else if (event.type === 'tool-call') this.#write(event.id, `${event.name}(${event.arguments})`);
    else if (this.#isTerminal) this.#note(event);
  }

  /** Writes what has been added. Resolves when the output can take more. */
  async flush(): Promise<void> {
    const text = this.#pending;
    this.#pending = '';
    await write(text);
  }

  async end(): Promise<void> {
    if (this.#sources !== '') this.#write('note', this.#sources);
    this.#sources = '';
    if (!this.#endsLine) this.#pending += '\n';
    this.#endsLine = true;
    await this.flush();
  }

  #writeReplacement(): void {
    if (this.#replacement === undefined) return;
    this.hasRetracted ||= this.#hasText;
    this.#write('replacement', this.#replacement);
  }

  #note(event: AnswerEvent): void {
    if (event.type === 'tool-result')
      this.#write('note', `${event.isError ? 'Failed' : 'Result'}: ${shortened(event.output)}\n`);
    else if (event.type === 'approval') this.#write('note', 'This call waits for approval.\n');
    else if (event.type === 'file') this.#write('note', `File: ${shortened(event.url)}\n`);
    // Sources come in mid-sentence, so they wait for the end.
    else if (event.type === 'source')
      this.#sources += `Source: ${event.url ?? event.title ?? event.filename ?? event.id}\n`;
  }

  #write(kind: string, text: string): void {
    if (text === '') return;
    if (kind !== this.#lastKind && !this.#endsLine && !text.startsWith(STEP_BREAK)) this.#pending += '\n';
    this.#lastKind = kind;
    this.#hasText ||= kind === 'text';
    this.#endsLine = text.endsWith('\n');
    if (!this.#isTerminal) this.#pending += text;
    else
      this.#pending += kind === 'reasoning' || kind === 'note' ? dim(printable(text), process.stdout) : printable(text);
  }
}

function shortened(value: unknown): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return text.length > MAX_NOTE_LENGTH ? `${text.slice(0, MAX_NOTE_LENGTH).toWellFormed()}…` : text;
}

export function dim(text: string, stream: NodeJS.WriteStream): string {
  return styleText('dim', text, { stream });
}

export async function write(text: string): Promise<void> {
  if (text !== '' && !process.stdout.write(text)) await new Promise((resolve) => process.stdout.once('drain', resolve));
}

/** A parser for a flag's value. */
export function wholeNumber(min: number, max: number = Number.MAX_SAFE_INTEGER): (value: string) => number {
  return (value) => {
    if (/^\d+$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
    const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
    throw new InvalidArgumentError(`It must be a whole number ${range}.`);
  };
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Says why a server could not listen, and what to do about it. */
export function listenError(error: NodeJS.ErrnoException, host: string, port: number): Error {
  const advice: Record<string, string> = {
    EADDRINUSE: `Port ${port} is already in use. Stop what is using it, or choose another with --port.`,
    EACCES: `This user may not listen on port ${port}. Choose one above 1023 with --port.`,
  };
  return new Error(advice[error.code ?? ''] ?? `Cannot listen on ${host}:${port} (${error.code}). Check --host.`);
}
