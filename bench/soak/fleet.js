import { once } from 'node:events';
import { freePort, serve } from '../../test/support/processes.js';

/** Two relays on one store: a victim that is killed again and again, and a survivor that never is. */
export async function startFleet(settings) {
  const survivor = await serve(settings, {
    env: { NODE_OPTIONS: `--expose-gc --import ${new URL('probe.js', import.meta.url)}` },
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  const port = await freePort();
  const victims = [await serve(settings, { port })];
  const killedAt = [];
  const logLines = () => [survivor, ...victims].flatMap(({ err }) => err.match(/^\{.*\}$/gm) ?? []).map(JSON.parse);

  return {
    survivorUrl: survivor.url,
    victimUrl: victims[0].url,
    killedAt,
    logLines,

    /** Whether the victim is in the middle of an answer, so that a crash has something to lose. */
    async isVictimAnswering() {
      const metrics = await (await fetch(`${victims[0].url}/metrics`)).text();
      const total = (pattern) => (metrics.match(pattern) ?? []).reduce((sum, count) => sum + Number(count), 0);
      const begun = total(/(?<=first_token_seconds_count )\d+/g);
      return begun > total(/(?<=runs_total\{status="(?:completed|cancelled|failed)"\} )\d+/g);
    },

    async crash() {
      const { child, kill, err } = victims.at(-1);
      if (child.exitCode !== null || child.signalCode !== null) throw new Error(`A relay died: ${err.slice(-2000)}`);
      killedAt.push(performance.now());
      await kill('SIGKILL');
      victims.push(await serve(settings, { port }));
    },

    /** Asks the survivor for one of the reports in probe.js. */
    async probe(report) {
      survivor.child.send(report);
      return (await once(survivor.child, 'message', { signal: AbortSignal.timeout(30_000) }))[0];
    },
  };
}
