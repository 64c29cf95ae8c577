import type { Command } from 'commander';
import { RelayClient } from '../client/relay-client.ts';
import { StreamError } from '../core/stream-error.ts';
import { addRelayFlags, adviceFor, type RelayFlags } from './relay-flags.ts';
import { StatusLine } from './status-line.ts';
import { AnswerPrinter, EXIT, exitOnClosedPipe, printError, reportRetraction, toJson, write } from './terminal.ts';

interface Flags extends RelayFlags {
  session?: string;
  model?: string;
}

export function defineAsk(program: Command): void {
  addRelayFlags(program.command('ask').description("stream a relay's answer in the terminal; Ctrl-C stops the run"))
    .option('--session <id>', 'continue this session, or start it')
    .option('--model <name>', "one of the relay's models")
    .addHelpText('after', '\nExample:\n  tokenwire ask --session demo "What is SSE?"')
    .action(ask);
}

async function ask(words: string[], { url, token, session, model, json }: Flags): Promise<void> {
  exitOnClosedPipe();
  const status = new StatusLine();
  const printer = new AnswerPrinter();
  let hasConnected = false;
  const giveUp = new AbortController();
  status.wait('Waiting for the model');
  const run = new RelayClient({ baseUrl: url, token }).ask(words.join(' '), {
    model,
    sessionId: session,
    signal: giveUp.signal,
    onConnection(state, error): void {
      hasConnected ||= state === 'connected';
      // A relay that never answered is probably not running, so say that at once instead of retrying.
      if (!hasConnected && error?.status !== 503) giveUp.abort(error);
      else if (state === 'reconnecting' && process.stdout.isTTY)
        void printer.end().then(() => status.wait('Reconnecting'));
    },
  });
  process.once('SIGINT', () => {
    process.exitCode = EXIT.interrupted;
    // If it cannot be stopped, the stream says why.
    run.stop().catch(() => {});
  });

  try {
    for await (const event of run) {
      if (json || event.type === 'start' || event.type === 'extra') continue;
      status.clear();
      printer.add(event);
      await printer.flush();
    }
    status.clear();
    await printer.end();
    const answer = await run.answer();
    if (json) await write(`${toJson(answer, 2)}\n`);
    if (printer.hasRetracted) reportRetraction();
    if (answer.finishReason === 'length') status.note('The model reached its token limit.');
    if (session === undefined) status.note(`To follow up, add: --session ${answer.sessionId}`);
  } catch (thrown) {
    status.clear();
    await printer.end();
    const error = giveUp.signal.reason ?? thrown;
    if (!(error instanceof StreamError)) throw error;
    if (json) await write(`${toJson({ ...error.partial, error }, 2)}\n`);
    printError(`${error.message}${hasConnected ? '' : adviceFor(error.code, url)}`);
    process.exitCode ??= EXIT.failed;
  }
}
