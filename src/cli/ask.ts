import { type Command, Option } from 'commander';
import { RelayClient } from '../client/relay-client.ts';
import { StreamError } from '../events/stream-error.ts';
import {
  AnswerPrinter,
  dim,
  EXIT,
  exitOnClosedPipe,
  printable,
  printError,
  toJson,
  UsageError,
  write,
} from './terminal.ts';

interface Flags {
  url: string;
  token?: string;
  session?: string;
  model?: string;
  json?: boolean;
}

export function defineAsk(program: Command): void {
  program
    .command('ask')
    .description("stream a relay's answer in the terminal; Ctrl-C stops the run")
    .argument('<question...>')
    .addOption(new Option('--url <url>', 'the relay').env('TOKENWIRE_URL').default('http://127.0.0.1:8000'))
    .addOption(new Option('--token <jwt>', 'for a relay with auth').env('TOKENWIRE_TOKEN'))
    .option('--session <id>', 'continue this session, or start it')
    .option('--model <name>', "one of the relay's models")
    .option('--json', 'print the whole answer as JSON')
    .addHelpText('after', '\nExample:\n  tokenwire ask --session demo "What is SSE?"')
    .action(ask);
}

async function ask(words: string[], { url, token, session, model, json }: Flags): Promise<void> {
  if (!/^https?:\/\/./.test(url) || !URL.canParse(url))
    throw new UsageError('--url must start with http:// or https://');
  exitOnClosedPipe();
  const note = (text: string): void => {
    if (process.stderr.isTTY) process.stderr.write(`${dim(printable(text), process.stderr)}\n`);
  };
  let hasConnected = false;
  const giveUp = new AbortController();
  const run = new RelayClient({ baseUrl: url, token }).ask(words.join(' '), {
    model,
    sessionId: session,
    signal: giveUp.signal,
    onConnection(state, error): void {
      hasConnected ||= state === 'connected';
      // Waiting for a relay that was never there helps nobody.
      if (!hasConnected && error?.status !== 503) giveUp.abort(error);
    },
  });
  process.once('SIGINT', () => {
    process.exitCode = EXIT.interrupted;
    // If it cannot be stopped, the stream says why.
    run.stop().catch(() => {});
  });

  const printer = new AnswerPrinter();
  try {
    for await (const event of run) {
      if (!json) printer.add(event);
      await printer.flush();
    }
    await printer.end();
    const answer = await run.answer();
    if (json) await write(`${toJson(answer, 2)}\n`);
    if (answer.finishReason === 'length') note('The model reached its token limit.');
    if (session === undefined) note(`To follow up, add: --session ${answer.sessionId}`);
  } catch (thrown) {
    await printer.end();
    const error = giveUp.signal.reason ?? thrown;
    if (!(error instanceof StreamError)) throw error;
    if (json) await write(`${toJson({ ...error.partial, error }, 2)}\n`);
    printError(`${error.message}${hasConnected ? '' : adviceFor(error, url)}`);
    process.exitCode ??= EXIT.failed;
  }
}

function adviceFor({ code }: StreamError, url: string): string {
  if (code === 'network')
    return `. Start a relay at ${new URL(url).origin} with "tokenwire serve", or name another with --url.`;
  return code === 'unauthorized' ? '. Make one with "tokenwire token", and pass it in TOKENWIRE_TOKEN.' : '';
}
