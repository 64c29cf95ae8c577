import { isUtf8 } from 'node:buffer';
import { type Command, Option } from 'commander';
import { ResponseReader } from '../client/response-reader.ts';
import { DIALECT_NAMES, type DialectName } from '../dialects/registry.ts';
import { isTerminal, type StreamEvent } from '../events/events.ts';
import type { StreamError } from '../events/stream-error.ts';
import { openCapture } from './capture.ts';
import { AnswerPrinter, EXIT, exitOnClosedPipe, printable, printError, toJson, UsageError, write } from './terminal.ts';

interface Flags {
  dialect: DialectName;
  thinkTags: 'true' | 'false' | 'open';
  base64?: boolean;
  json?: boolean;
  events?: boolean;
  stats?: boolean;
}

export function defineParse(program: Command): void {
  program
    .command('parse')
    .summary('turn a captured stream into its answer, or say where it broke')
    .description('Turn a captured stream into its answer. Exits with 1 if the stream failed or was cut.')
    .argument('[file]', 'the capture (default: standard input, read as it arrives)')
    .addOption(new Option('--dialect <name>', 'the wire format').choices(DIALECT_NAMES).default('auto'))
    .addOption(
      new Option('--think-tags <mode>', 'take a leading <think> block for reasoning')
        .choices(['true', 'false', 'open'])
        .default('true'),
    )
    .option('--base64', 'decode each data line from base64 first')
    .addOption(new Option('--json', 'print the whole answer as JSON').conflicts(['events', 'stats']))
    .addOption(new Option('--events', 'print each event as a line of JSON').conflicts('stats'))
    .option('--stats', 'print the dialect, the counts of events, and how the stream ended')
    .addHelpText('after', '\nExample:\n  curl -siN "$URL" -d @request.json | tokenwire parse --events')
    .action(parse);
}

async function parse(path: string | undefined, flags: Flags): Promise<void> {
  if (path === undefined && process.stdin.isTTY) throw new UsageError('Name a capture file, or pipe a stream in.');
  exitOnClosedPipe();
  const printer = new AnswerPrinter();
  const counts: Record<string, number> = {};
  let lines = '';
  let error: StreamError | undefined;

  const { head, headLines, body } = await openCapture(path);
  const describe = (failure: StreamError): object => ({
    ...failure.toJSON(),
    line: failure.line && failure.line + headLines,
  });
  const onEvent = (event: StreamEvent): void => {
    counts[event.type] = (counts[event.type] ?? 0) + 1;
    if (event.type === 'error') error = event.error;
    if (flags.events)
      lines += `${toJson(event.type === 'error' ? { ...event, error: describe(event.error) } : event)}\n`;
    else if (!flags.json && !flags.stats && !isTerminal(event)) printer.add(event);
  };
  const { dialect, base64 } = flags;
  const thinkTags = flags.thinkTags === 'open' ? 'open' : flags.thinkTags === 'true';
  const reader = new ResponseReader({ dialect, base64, thinkTags }, onEvent);
  const flush = async (): Promise<void> => {
    await Promise.all([write(lines), printer.flush()]);
    lines = '';
  };

  let bytes = 0;
  const utf8 = new TextDecoder('utf-8', { fatal: true });
  reader.head(head);
  for await (const chunk of body) {
    const valid = validLines(chunk, utf8);
    reader.body(valid);
    if (valid !== chunk) {
      const fix = bytes === 0 && chunk[0] === 0x1f ? 'it is gzip, so decompress it' : 'convert it from UTF-16 or GBK';
      const line = (reader.decoder.line ?? 0) + 1;
      reader.decoder.fail({ code: 'malformed', message: `The capture is not UTF-8 text: ${fix}`, line });
    }
    bytes += chunk.length;
    await flush();
    if (reader.hasEnded) break;
  }
  reader.end();
  await flush();
  await printer.end();

  const { decoder } = reader;
  if (flags.json)
    await write(
      `${toJson({ ...decoder.answer(), dialect: decoder.dialect ?? null, error: error ? describe(error) : null }, 2)}\n`,
    );
  if (flags.stats) await write(printable(statsOf(reader, bytes, counts, error)));
  if (error === undefined) return;
  const where = error.line === undefined ? '' : `line ${error.line + headLines}: `;
  printError(`${where}${error.message} (${error.code}${head.status === 200 ? '' : `, HTTP ${head.status}`})`);
  process.exitCode = EXIT.failed;
}

/** The chunk, or its lines before the first that is not UTF-8. Decoded as it is, GBK would pass for an answer. */
function validLines(chunk: Buffer, utf8: TextDecoder): Buffer {
  try {
    utf8.decode(chunk, { stream: true });
    return chunk;
  } catch {
    // The chunk may begin inside a character.
    let start = chunk.findIndex((byte, at) => at === 3 || (byte & 0xc0) !== 0x80);
    let valid = 0;
    for (
      let end = chunk.indexOf(10);
      end !== -1 && isUtf8(chunk.subarray(start, end));
      end = chunk.indexOf(10, start)
    ) {
      start = valid = end + 1;
    }
    return chunk.subarray(0, valid);
  }
}

function statsOf(
  { decoder }: ResponseReader,
  bytes: number,
  counts: Record<string, number>,
  error: StreamError | undefined,
): string {
  const { text, reasoning, toolCalls, finishReason, rawFinishReason, usage } = decoder.answer();
  const rows = {
    dialect: decoder.dialect ?? 'unknown',
    bytes,
    events: Object.entries(counts)
      .map(([type, count]) => `${count} ${type}`)
      .join(', '),
    text: `${text.length} characters`,
    reasoning: `${reasoning.length} characters`,
    'tool calls': toolCalls.map(({ name }) => name).join(', ') || 'none',
    usage: usage ? `${usage.inputTokens} tokens in, ${usage.outputTokens} out` : 'not given',
    ending: error
      ? `error (${error.code})`
      : `${finishReason ?? 'no reason given'}${rawFinishReason ? ` (${rawFinishReason})` : ''}`,
  };
  return Object.entries(rows)
    .map(([name, value]) => `${name.padEnd(11)}${value}\n`)
    .join('');
}
