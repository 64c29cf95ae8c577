import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Source } from 'tokenwire';
import { Markdown } from '../markdown/markdown.tsx';
import type { Activity, ShownCall } from '../state/activity.ts';
import { useStrings } from '../state/preferences.ts';

/** Folded away, and not drawn until it is opened. */
export function Reasoning({ pieces, isLive }: { pieces: readonly string[]; isLive: boolean }): VNode {
  const t = useStrings();
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{isLive ? t.chat.thinking : t.chat.reasoning}</summary>
      {isOpen && <Markdown pieces={pieces} />}
    </details>
  );
}

export function ActivityList({ activity: { list } }: { activity: Activity }): VNode {
  const t = useStrings();
  const sources = list.filter((item) => item.type === 'source');
  return (
    <>
      {list.map((item) => item.type === 'tool-call' && <Call key={item} call={item} />)}
      {sources.length > 0 && (
        <details class="fold">
          <summary>{t.chat.sources(sources.length)}</summary>
          <ol>
            {sources.map((source) => (
              <SourceItem key={source} source={source} />
            ))}
          </ol>
        </details>
      )}
    </>
  );
}

function Call({ call: { name, arguments: input, result, needsApproval } }: { call: ShownCall }): VNode {
  const t = useStrings().chat;
  const state = result ? result.isError && t.toolFailed : needsApproval && t.needsApproval;
  return (
    <details class="fold">
      <summary>{[t.toolCall(name), state].filter(Boolean).join(' · ')}</summary>
      <pre>{input}</pre>
      {result && (
        <pre>{typeof result.output === 'string' ? result.output : JSON.stringify(result.output, null, 2)}</pre>
      )}
    </details>
  );
}

function SourceItem({ source: { id, url, title, filename } }: { source: Source }): VNode {
  const label = title ?? filename ?? url ?? id;
  // The address comes from the model, and one such as `javascript:` must stay text.
  const isLink = /^https?:\/\//i.test(url ?? '');
  return (
    <li>
      {isLink ? (
        <a href={url} target="_blank" rel="noopener noreferrer">
          {label}
        </a>
      ) : (
        label
      )}
    </li>
  );
}
