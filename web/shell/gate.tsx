import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { access } from '../state/access.ts';
import { useStrings } from '../state/preferences.ts';
import { useStore } from '../state/store.ts';
import { Problem } from '../widgets/problem.tsx';

/** Shows its children once the relay lets the user in. */
export function Gate({ children }: { children: ComponentChildren }): ComponentChildren {
  const { state, failure } = useStore(access);
  if (state === 'open') return children;
  return (
    <div class="gate">
      {state === 'locked' && <TokenForm />}
      {failure && <Problem failure={failure} onRetry={state === 'locked' ? undefined : () => access.check()} />}
    </div>
  );
}

function TokenForm(): VNode {
  const t = useStrings();
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    void access.check(field.current?.value.trim().replace(/^Bearer +/i, ''));
  };
  return (
    <form class="card" onSubmit={onSubmit}>
      <h1>{t.auth.title}</h1>
      <p class="muted">{t.auth.hint}</p>
      <code>tokenwire token --user NAME</code>
      <label class="field">
        {t.auth.token}
        {/* The token goes in a header, which can carry only the characters of this pattern. */}
        <input ref={field} type="password" required pattern="[ -~]+" title={t.auth.asciiOnly} autocomplete="off" />
      </label>
      <button type="submit" class="primary">
        {t.auth.signIn}
      </button>
    </form>
  );
}
