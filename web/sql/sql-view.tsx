import type { VNode } from 'preact';
import { useStrings } from '../state/preferences.ts';
import { useStore } from '../state/store.ts';
import { Composer } from '../widgets/composer.tsx';
import { Examples } from '../widgets/examples.tsx';
import { query } from './query.ts';
import { SqlResult } from './sql-result.tsx';

export function SqlView(): VNode {
  const t = useStrings().sql;
  const { fields, state } = useStore(query);
  const askExample = (question: string): void => {
    query.edit('question', question);
    void query.ask();
  };
  return (
    <div class="scroller">
      <div class="column wide stack">
        <header>
          <h1>{t.title}</h1>
          <p class="muted">{t.hint}</p>
        </header>
        <Composer
          label={t.placeholder}
          value={fields.question.value}
          isBusy={state === 'running'}
          onInput={(text) => query.edit('question', text)}
          onSend={() => query.ask()}
          onStop={() => query.stop()}
        >
          {(['bbk', 'domain'] as const).map((name) => (
            <input
              key={name}
              aria-label={t.optional(name)}
              title={t.optional(name)}
              placeholder={name}
              spellcheck={false}
              autocapitalize="off"
              value={fields[name].value}
              onInput={(event) => query.edit(name, event.currentTarget.value)}
            />
          ))}
        </Composer>
        {state === 'unasked' ? <Examples questions={t.examples} onPick={askExample} /> : <SqlResult />}
      </div>
    </div>
  );
}
