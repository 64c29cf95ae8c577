import type { VNode } from 'preact';
import { NL2SQLNode, type NodeResult } from 'tokenwire/nl2sql';
import { useStrings } from '../state/preferences.ts';
import { useStore } from '../state/store.ts';
import { formatDuration } from '../strings/format.ts';
import { CopyButton } from '../widgets/copy.tsx';
import { Problem } from '../widgets/problem.tsx';
import { query } from './query.ts';

const STANDARD_NODES: string[] = Object.values(NL2SQLNode);

export function SqlResult(): VNode {
  const { sql: t, statuses } = useStrings();
  const { result, state } = useStore(query);
  const nodes = result?.nodes ?? [];
  const nodeNamed = (name: string): NodeResult | undefined => nodes.find(({ node }) => node === name);
  // A pipeline may have nodes of its own, which show once they start, and may do without a standard one.
  const names = new Set([...nodes.map(({ node }) => node), ...(result?.success ? [] : STANDARD_NODES)]);
  const tables = nodeNamed(NL2SQLNode.GET_REC_DATASET)?.notes ?? [];
  const sql = result?.sql || nodeNamed(NL2SQLNode.GENERATE_PROCESS)?.text;

  return (
    <>
      <ol class="steps" aria-label={t.steps}>
        {[...names].map((name) => (
          <Step key={name} name={name} node={nodeNamed(name)} />
        ))}
      </ol>
      {state === 'ended' && result?.error && (
        <Problem
          failure={{
            code: result.errorCode ?? 'provider',
            message: result.error,
            requestId: result.requestId ?? undefined,
          }}
        />
      )}
      {tables.length > 0 && (
        <section class="card stack">
          <h2>{t.tables}</h2>
          <ul class="row chips" aria-label={t.tables}>
            {tables.map((table) => (
              <li key={table}>{table}</li>
            ))}
          </ul>
        </section>
      )}
      {sql && (
        <section class="card stack">
          <header class="row">
            <h2>SQL</h2>
            {result?.success && <CopyButton text={() => sql} />}
            {!result?.success && state !== 'running' && <span class="note interrupted">{t.unfinished}</span>}
          </header>
          <pre class="sql">{sql}</pre>
        </section>
      )}
      <span role="status" class={state === 'stopped' ? 'note cancelled' : 'unseen'}>
        {state === 'stopped' ? statuses.cancelled : result?.success && statuses.completed}
      </span>
    </>
  );
}

function Step({ name, node }: { name: string; node: NodeResult | undefined }): VNode {
  const t = useStrings().sql;
  const isStopped = node?.status === 'failed' && query.state === 'stopped';
  const state = isStopped ? 'stopped' : (node?.status ?? 'waiting');
  return (
    <li class="card" data-state={state}>
      <strong>{t.nodes[name] ?? name}</strong>
      <code class="muted">{name}</code>
      <span class="note">
        {t.states[state]}
        {node && ` · ${formatDuration(node.durationMs + (state === 'running' ? query.msSinceResult : 0))}`}
      </span>
    </li>
  );
}
