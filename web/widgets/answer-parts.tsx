import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ToolCall } from 'tokenwire';
import { Markdown } from '../markdown/markdown.tsx';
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

export function ToolCalls({ calls }: { calls: readonly ToolCall[] }): VNode {
  const t = useStrings();
  return (
    <>
      {calls.map((call) => (
        <details class="fold" key={call.id}>
          <summary>{t.chat.toolCall(call.name)}</summary>
          <pre>{call.arguments}</pre>
        </details>
      ))}
    </>
  );
}
