import { readFile } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import { readJsonFile } from '../core/files.ts';
import type { MockFault, ScriptStep } from '../testing/index.ts';
import { openCapture } from './capture.ts';
import { listenError, UsageError, wholeNumber } from './terminal.ts';

interface Flags extends Omit<MockFault, 'kind'> {
  port: number;
  text?: string;
  script?: string;
  interval: number;
  split?: number;
  status?: number;
  fault?: MockFault['kind'];
  apiKey?: string;
}

export function defineMock(program: Command): void {
  program
    .command('mock')
    .description('run a model server for tests, which replays a capture or a script')
    .argument('[capture]', 'a recorded stream to replay byte for byte')
    .option('--port <n>', 'the port on 127.0.0.1', wholeNumber(0, 65535), 8001)
    .addOption(new Option('--text <text>', 'say this, word by word').conflicts('script'))
    .option('--script <file>', 'play a JSON list of steps')
    .option('--interval <ms>', 'the pause between events', wholeNumber(0), 30)
    .option('--split <bytes>', 'write this many bytes at a time', wholeNumber(1))
    .option('--status <code>', 'reply with this HTTP status', wholeNumber(200, 599))
    .addOption(new Option('--fault <kind>', 'go wrong in this way').choices(['stall', 'cut', 'reset', 'error']))
    .addOption(
      new Option('--after-events <n>', 'where the fault comes').argParser(wholeNumber(0)).conflicts('afterBytes'),
    )
    .option('--after-bytes <n>', 'where the fault comes, to the byte', wholeNumber(0))
    .option('--message <text>', 'the message of an error fault')
    .option('--code <code>', 'the code of an error fault')
    .option('--api-key <key>', 'refuse requests without this key')
    .addHelpText('after', '\nExample:\n  tokenwire mock --text "This answer is cut short" --fault cut --after-events 3')
    .action(mock);
}

async function mock(path: string | undefined, flags: Flags): Promise<void> {
  const { port, text, script: scriptPath, interval, split, status, fault, apiKey, ...faultFields } = flags;
  if (path !== undefined && (text ?? scriptPath) !== undefined)
    throw new UsageError('Give a capture or a script, not both.');
  if (fault === undefined && Object.keys(faultFields).length > 0) throw new UsageError('Say which fault with --fault.');
  const script = scriptPath === undefined ? text : await readJsonFile(scriptPath, readFile);
  if (scriptPath !== undefined && !Array.isArray(script))
    throw new UsageError(`${scriptPath} must hold a JSON list of steps.`);

  const capture = path === undefined ? undefined : await openCapture(path);
  const [{ startMock }, { buffer }] = await Promise.all([
    import('../testing/index.ts'),
    import('node:stream/consumers'),
  ]);
  const { url } = await startMock({
    port,
    apiKey,
    script: script as string | ScriptStep[] | undefined,
    capture: capture && (await buffer(capture.body)),
    status: status ?? capture?.head.status,
    intervalMs: interval,
    splitBytes: split,
    fault: fault && { kind: fault, ...faultFields },
  }).catch((error: NodeJS.ErrnoException) => {
    throw error.syscall === 'listen' ? listenError(error, '127.0.0.1', port) : error;
  });
  console.log(`The mock is listening on ${url}\n\nTry:\n  curl -sN ${url}/chat/completions -d '{}' | tokenwire parse`);
  console.log(`  tokenwire serve --upstream ${url} --model mock`);
}
