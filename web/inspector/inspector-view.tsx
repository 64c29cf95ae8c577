import type { VNode } from 'preact';
import { Gate } from '../shell/gate.tsx';
import { useStrings } from '../state/preferences.ts';
import { linkTo } from '../state/route.ts';
import { CapturePanel } from './capture-panel.tsx';
import { RunPanel } from './run-panel.tsx';

/** A capture is read in the browser, so only runs need a token. */
export function InspectorView({ path: [source, runId] }: { path: string[] }): VNode {
  const t = useStrings();
  const isRun = source === 'run';
  return (
    <div class="scroller">
      <div class="column wide stack">
        <nav class="tabs segmented" aria-label={t.views.inspect}>
          <a href={linkTo('inspect')} aria-current={isRun ? undefined : 'page'}>
            {t.inspector.capture}
          </a>
          <a href={linkTo('inspect', 'run')} aria-current={isRun ? 'page' : undefined}>
            {t.inspector.run}
          </a>
        </nav>
        {isRun ? (
          <Gate>
            <RunPanel runId={runId} />
          </Gate>
        ) : (
          <CapturePanel />
        )}
      </div>
    </div>
  );
}
