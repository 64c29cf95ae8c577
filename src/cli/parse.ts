import { type Command, Option } from 'commander';
import { type CaptureReport, decodeCapture } from '../client/capture.ts';
import type { StreamEvent } from '../core/events.ts';
import type { StreamError } from '../core/stream-error.ts';
import { DIALECT_NAMES, type DialectName } from '../decode/registry.ts';
import { chunksOf } from './capture.ts';
import {
  AnswerPrinter,
  EXIT,
  exitOnClosedPipe,
  printable,
  printError,
  reportRetraction,
  toJson,
  UsageError,
  write,
} from './terminal.ts';

interface Flags {
  dialect: DialectName;
  thinkTags: 'true' | 'false' | 'open';
  base64?: boolean;
  cumulative?: boolean;
  json?: boolean;
  events?: boolean;
  stats?: boolean;
}

/** Just below the longest string, which a call's arguments must fit. */
const MAX_ANSWER_SIZE = 500_000_000;

export function defineParse(program: Command): void {
  program
    .command('parse')
    .summary('turn a captured stream into its answer, or say where it broke')
    .description('Turn a captured stream into its answer. Exits with 1 if the stream failed or was cut.')
    .argument('[file]', 'the capture (default: standard input, read as it arrives)')
    .addOption(new Option('--dialect <name>', 'the wire format').choices(DIALECT_NAMES).default('auto'))
    .addOption(
      new Option('--think-tags <mode>', 'take a leading <think> block, or the like, for reasoning')
        .choices(['true', 'false', 'open'])
        .default('true'),
    )
    .option('--cumulative', 'each piece holds all the text so far')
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

  const onEvent = (event: StreamEvent): void => {
    counts[event.type] = (counts[event.type] ?? 0) + 1;
    if (flags.events)
      lines += `${toJson(event.type === 'error' ? { ...event, error: describe(event.error) } : event)}\n`;
    else if (!flags.json && !flags.stats && event.type !== 'error') printer.add(event);
  };
  const flush = async (): Promise<void> => {
    await Promise.all([write(lines), printer.flush()]);
    lines = '';
  };
  // Reading waits for the output, so that a slow pipe does not fill memory.
  async function* paced(): AsyncGenerator<Buffer, void> {
    for await (const chunk of chunksOf(path)) {
      yield chunk;
      await flush();
    }
  }

  const thinkTags = flags.thinkTags === 'open' ? 'open' : flags.thinkTags === 'true';
  const keepsAnswer = Boolean(flags.json || flags.stats);
  const { base64, cumulative } = flags;
  const options = { dialect: flags.dialect, base64, cumulative, thinkTags, onEvent, keepsAnswer } as const;
  const report = await decodeCapture(paced(), { ...options, maxAnswerSize: MAX_ANSWER_SIZE });
  await flush();
  await printer.end();

  const { answer, dialect = null, status, error } = report;
  if (flags.json) await write(`${toJson({ ...answer, dialect, error: error ? describe(error) : null }, 2)}\n`);
  if (flags.stats) await write(printable(statsOf(report, counts)));
  if (printer.hasRetracted) reportRetraction();
  if (error === undefined) return;
  const where = error.line === undefined ? '' : `line ${error.line}: `;
  printError(`${where}${error.message} (${error.code}${status === 200 ? '' : `, HTTP ${status}`})`);
  process.exitCode = EXIT.failed;
}

function describe(error: StreamError): object {
  return { ...error.toJSON(), line: error.line };
}

function statsOf({ dialect, bytes, answer, error }: CaptureReport, counts: Record<string, number>): string {
  const { text, reasoning, toolCalls, finishReason, rawFinishReason, usage } = answer;
  const rows = {
    dialect: dialect ?? 'unknown',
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
