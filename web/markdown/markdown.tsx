import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useStrings } from '../state/preferences.ts';
import { CONFIRMATION_MS, copy } from '../widgets/copy.tsx';
import { codeOf } from './elements.ts';
import { Painter } from './painter.ts';

/** Shows a text that comes in pieces. Add to the same array to extend it, or pass another to start again. */
export function Markdown({ pieces }: { pieces: readonly string[] }): VNode {
  const t = useStrings();
  const root = useRef<HTMLDivElement>(null);
  const painter = useRef<Painter | null>(null);

  useLayoutEffect(() => {
    const answer = root.current;
    if (!answer) return;
    const onClick = async ({ target }: Event): Promise<void> => {
      if (!(target instanceof HTMLButtonElement)) return;
      target.textContent = (await copy(codeOf(target, answer))) ? t.copied : t.copyFailed;
      setTimeout(() => target.replaceChildren(t.copy), CONFIRMATION_MS);
    };
    answer.addEventListener('click', onClick);
    painter.current = new Painter(answer, pieces, t.copy);
    return () => {
      answer.removeEventListener('click', onClick);
      painter.current?.close();
    };
  }, [pieces, t]);
  useLayoutEffect(() => painter.current?.update());

  return <div class="markdown" ref={root} />;
}
