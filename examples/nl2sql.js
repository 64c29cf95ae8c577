// NL2SQL over your own tables, with a node of your own. The demo model writes the SQL. Run: node examples/nl2sql.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { NL2SQLClient } from 'tokenwire/nl2sql';
import { createRelay } from 'tokenwire/server';

const tables = [
  { name: 'loans', comment: '贷款', columns: [{ name: 'amount', comment: '金额' }] },
  { name: 'deposits', comment: '存款', columns: [{ name: 'balance', comment: '余额' }] },
];
const relay = await createRelay({
  store: ':memory:',
  logger: false,
  catalogs: [{ source: [{ db: 'bank', tables }], glossary: { 储蓄: 'deposits' } }],
  nl2sql: {
    nodes: [{ name: 'audit', dependsOn: ['generate_process'], run: ({ user, note }) => note(`asked by ${user.id}`) }],
  },
});
const server = createServer(relay.handle).listen(0, '127.0.0.1');
await once(server, 'listening');
const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());

const client = new NL2SQLClient({ baseUrl: `http://127.0.0.1:${port}` });
const { sql, error, nodes } = await client.generateSql({ userQuestion: '储蓄余额是多少？', verbose: true });
for (const { node, durationMs, notes } of nodes) console.log(node, `${durationMs} ms`, ...notes);
console.log(error ?? sql);

await relay.close();
server.close();
