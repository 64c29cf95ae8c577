import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { pipelineOf } from '../support/nl2sql.ts';
import { freePort, ROOT, runToEnd, scratchFile, serve, tokenwire } from '../support/processes.js';
import { cleanUpAfterEach, mockUpstream, startRelay } from '../support/relay.ts';

cleanUpAfterEach();

describe('tokenwire sql', () => {
  test('with no configuration, previews the top table of the sample, and says that it is the demo', async () => {
    const { url } = await serve({});
    const [chinese, english] = await Promise.all(
      ['客户评级哪天到期？', 'Which products are low on stock?'].map((question) =>
        tokenwire(['sql', '--url', url, question]),
      ),
    );
    expect(chinese).toEqual({
      code: 0,
      err: '',
      out: expect.stringMatching(/^-- .*演示.*\nSELECT \*\nFROM "credit_ratings"\nLIMIT 10\n$/),
    });
    expect(english.out).toMatch(/^-- .*demo.*\nSELECT \*\nFROM "products"/);
  });

  test('gives a pipe none of the SQL that was refused', async () => {
    const { url } = await startRelay({ script: 'DELETE FROM orders' }, { catalogs: [{ source: ':sample:' }] });
    expect(await tokenwire(['sql', '--url', url, 'orders'])).toEqual({
      code: 1,
      out: '',
      err: expect.stringMatching(/not a read-only/),
    });
  });

  test('says how to start a relay', async () => {
    const { code, err } = await tokenwire(['sql', '--url', `http://127.0.0.1:${await freePort()}`, 'x']);
    expect([code, err]).toEqual([1, expect.stringContaining('tokenwire serve')]);
  });
});

describe('NL2SQLClientSync', () => {
  async function runScript(body, mockOptions, env?) {
    const { url } = await mockUpstream({ capture: pipelineOf('SELECT', ' 名称'), ...mockOptions });
    const script = `
      import { NL2SQLClientSync } from '${pathToFileURL(join(ROOT, 'dist/nl2sql/client/sync.js'))}';
      const client = new NL2SQLClientSync({ baseUrl: '${url}', body: ({ userQuestion }) => ({ q: userQuestion }) });
      const question = { userQuestion: 'x', bbk: '512', domain: 'retail', token: 't' };
      ${body}`;
    return runToEnd(process.execPath, ['--input-type=module', '--eval', script], { env });
  }

  test('blocks for a slow answer, streams, and lets the process exit without close', async () => {
    const body = `
      setTimeout(() => console.log('timer'));
      console.log(client.generateSql(question).sql);
      for (const { event } of client.generateSqlStream(question)) if (event === 'dict') { console.log(event); break; }
      client.generateSqlStream(question).next();`;
    const { code, out } = await runScript(body, { replies: [{ intervalMs: 90 }, {}] });
    expect([code, out]).toEqual([0, 'SELECT 名称\ndict\ntimer\n']);
  });

  test.each(['-e', '-p'])('works under node %s in CommonJS mode', async (flag) => {
    const { url } = await mockUpstream({ capture: pipelineOf('SELECT 1') });
    const script = `const { NL2SQLClientSync } = require('tokenwire/nl2sql/sync');
      console.log(new NL2SQLClientSync({ baseUrl: '${url}' }).generateSql({ userQuestion: 'x' }).sql)`;
    const { code, out, err } = await runToEnd(process.execPath, [flag, script], { cwd: ROOT });
    expect([code, out.split('\n')[0], err]).toEqual([0, 'SELECT 1', '']);
  });

  test('throws when its worker dies, and starts another', async () => {
    const marker = JSON.stringify(scratchFile('died'));
    const dieOnce = `const fs = require('fs');
      if (!require('worker_threads').isMainThread && !fs.existsSync(${marker})) {
        fs.writeFileSync(${marker}, '');
        globalThis.fetch = () => process.exit(7);
      }`;
    const body = `
      try { client.generateSql(question); } catch (error) { console.log(error.message); }
      console.log(client.generateSql(question).success);`;
    const { out } = await runScript(body, {}, { NODE_OPTIONS: `--require ${scratchFile('die.cjs', dieOnce)}` });
    expect(out).toBe('The worker thread of NL2SQLClientSync died: it exited with code 7\ntrue\n');
  });
});
