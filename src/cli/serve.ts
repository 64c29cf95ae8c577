import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Command, Option } from 'commander';
import { SAMPLE_SOURCE } from '../nl2sql/catalog/sample-shop.ts';
import type { RelayOptions, RelayServer } from '../server/index.ts';
import { relayOptionsOf, type ServeFlags } from './serve-options.ts';
import { listenError, repeated, UsageError, wholeNumber } from './terminal.ts';

const HELP = `
Environment:
  TOKENWIRE_UPSTREAM_KEY   the key for --upstream
  TOKENWIRE_JWT_SECRET     turns auth on, with HS256 tokens
  TOKENWIRE_JWKS_URL       turns auth on, with TOKENWIRE_JWT_ISSUER and TOKENWIRE_JWT_AUDIENCE

Example:
  TOKENWIRE_UPSTREAM_KEY=sk-... tokenwire serve --upstream https://api.deepseek.com/v1 --model deepseek-flash`;

/** Longer than a load balancer's usual 60 s, so that it never sends on a connection that is being closed. */
const KEEP_ALIVE_MS = 75_000;
const LAST_WRITES_MS = 2000;

export function defineServe(program: Command): void {
  program
    .command('serve')
    .description('run the relay')
    .option('--upstream <url>', 'an OpenAI-style base URL (default: the built-in demo model)')
    .option('--model <name>', "the upstream's model, or the default among those in --config")
    .addOption(
      new Option('--store <file|url>', 'a SQLite file or a postgres:// URL (default: tokenwire.db)').env(
        'TOKENWIRE_STORE',
      ),
    )
    .option(
      '--catalog <file|url>',
      'for NL2SQL: a .json file of schemas, a SQLite file or a postgres:// URL; may be repeated',
      repeated,
    )
    .option('--port <n>', 'the port', wholeNumber(0, 65535), 8000)
    .option('--host <address>', 'the address; any but loopback needs auth', '127.0.0.1')
    .option('--max-runs <n>', 'runs at once, across all instances (default: 2000)', wholeNumber(1))
    .option('--max-runs-per-user <n>', 'runs at once for one user (default: 8 with auth)', wholeNumber(1))
    .option('--cors-origin <origin>', 'let pages of this origin call the relay; may be repeated', repeated)
    .option('--config <file>', 'a JSON file of models, limits and other settings')
    .addHelpText('after', HELP)
    .action(serve);
}

async function serve(flags: ServeFlags): Promise<void> {
  const { host, port } = flags;
  const options = await relayOptionsOf(flags, process.env);
  const [{ createServer }, { createRelay }, { isLoopback }, { isWebSocket }] = await Promise.all([
    import('node:http'),
    import('../server/index.ts'),
    import('../server/origins.ts'),
    import('../server/upgrade.ts'),
  ]);
  if (options.jwt === undefined && !isLoopback(host)) {
    throw new UsageError(
      `Listening on ${host || 'every address'} needs auth. Set TOKENWIRE_JWT_SECRET or TOKENWIRE_JWKS_URL.`,
    );
  }

  const relay = await createRelay(options);
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS, shouldUpgradeCallback: isWebSocket }, relay.handle);
  server.on('upgrade', relay.upgrade);
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (error) {
    await relay.close();
    throw listenError(error as NodeJS.ErrnoException, host, port);
  }
  // A second signal cuts the wait short.
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => void shutDown(server, relay));
  console.log(greeting(server.address() as AddressInfo, options));
}

async function shutDown(server: Server, relay: RelayServer): Promise<void> {
  if (process.stdout.isTTY) console.log('\nLetting running answers finish. Press Ctrl-C again to interrupt them.');
  await relay.close();
  server.close();
  // A connection falls idle only once its last response has gone out.
  setInterval(() => server.closeIdleConnections(), 20).unref();
  setTimeout(() => process.exit(), LAST_WRITES_MS).unref();
}

function greeting(
  { address, family, port }: AddressInfo,
  { models = {}, catalogs = [], store = 'tokenwire.db', jwt, basePath = '' }: RelayOptions,
): string {
  const url = `http://${family === 'IPv6' ? `[${address}]` : address}:${port}${basePath}`;
  // In a checkout the command is not on the PATH.
  const command = process.env.npm_command ? 'npx tokenwire' : 'tokenwire';
  const urlFlag = url === 'http://127.0.0.1:8000' ? '' : ` --url ${url}`;
  const isSample = catalogs.every(({ source }) => source === SAMPLE_SOURCE);
  const bearer = jwt ? ' -H "Authorization: Bearer $TOKENWIRE_TOKEN"' : '';
  return [
    `tokenwire is listening on ${url}`,
    `  models  ${Object.keys(models).join(', ') || 'demo (for a real one, add --upstream URL --model NAME)'}`,
    `  nl2sql  ${!isSample ? `${catalogs.length} catalog${catalogs.length > 1 ? 's' : ''}` : 'a sample shop (for your own tables, add --catalog FILE)'}`,
    `  store   ${store.includes('://') ? 'PostgreSQL' : store}`,
    `  auth    ${jwt ? 'JWT' : 'none, so only this machine is served'}`,
    '',
    'Open that address in a browser, or try in another terminal:',
    ...(jwt?.secret ? [`  export TOKENWIRE_TOKEN=$(${command} token --user me)`] : []),
    `  ${command} ask${urlFlag} "Hello"`,
    `  ${command} sql${urlFlag} "${!isSample ? 'your question' : '哪个商品的库存最少？'}"`,
    `  curl -N ${url}/v1/runs${bearer} -d '{"input": "你好"}'`,
    '',
  ].join('\n');
}
