import type { Command } from 'commander';
import { NL2SQLClient, NL2SQLNode, type NL2SQLResult } from '../nl2sql/client/index.ts';
import { addRelayFlags, adviceFor, type RelayFlags } from './relay-flags.ts';
import { StatusLine } from './status-line.ts';
import { EXIT, exitOnClosedPipe, printable, printError, toJson, write } from './terminal.ts';

interface Flags extends RelayFlags {
  bbk?: string;
  domain?: string;
}

const MAX_NOTES_SHOWN = 12;

export function defineSql(program: Command): void {
  addRelayFlags(program.command('sql').description('turn a question into SQL, through a relay; Ctrl-C stops the run'))
    .option('--bbk <code>', 'with --domain, selects the catalog')
    .option('--domain <name>', 'with --bbk, selects the catalog')
    .addHelpText('after', '\nExample:\n  tokenwire sql "哪个商品的库存最少？" > query.sql')
    .action(sql);
}

async function sql(words: string[], { url, token, json, bbk, domain }: Flags): Promise<void> {
  exitOnClosedPipe();
  const client = new NL2SQLClient({ baseUrl: url });
  process.once('SIGINT', () => {
    process.exitCode = EXIT.interrupted;
    void client.close();
  });
  // A pipe gets the SQL only once it has passed the checks, since what reads it may run it.
  const progress = process.stdout.isTTY && !json ? new Progress() : undefined;
  const question = { userQuestion: words.join(' '), bbk, domain, token, verbose: true };
  const result = await client.generateSql({ ...question, onProgress: progress && ((soFar) => progress.show(soFar)) });

  if (json) await write(`${toJson(result, 2)}\n`);
  else if (result.success && progress === undefined) await write(`${result.sql}\n`);
  if (result.success) return;
  printError(process.exitCode ? 'The run was stopped' : result.error + adviceFor(result.errorCode, url));
  process.exitCode ??= EXIT.failed;
}

/** Shows each node as it runs and ends, and the SQL as it comes. */
class Progress {
  readonly #status = new StatusLine();
  #ended = 0;
  #printed = 0;

  constructor() {
    this.#status.wait('Connecting');
  }

  show({ nodes, error, success }: NL2SQLResult): void {
    if (success || error !== null) this.#status.clear();
    for (const { node, status, durationMs, text, notes } of nodes.slice(this.#ended)) {
      if (node === NL2SQLNode.GENERATE_PROCESS && text.length > this.#printed) {
        this.#status.clear();
        process.stdout.write(printable(text.slice(this.#printed)));
        this.#printed = text.length;
      }
      if (status === 'running') {
        if (this.#printed === 0) this.#status.wait(node);
        return;
      }
      if (this.#printed > 0) process.stdout.write('\n');
      this.#printed = 0;
      this.#ended++;
      this.#status.note(`${status === 'complete' ? '✓' : '✗'} ${node} ${durationMs} ms`);
      for (const note of notes.slice(0, MAX_NOTES_SHOWN)) this.#status.note(`    ${note}`);
      if (notes.length > MAX_NOTES_SHOWN) this.#status.note(`    and ${notes.length - MAX_NOTES_SHOWN} more`);
    }
  }
}
