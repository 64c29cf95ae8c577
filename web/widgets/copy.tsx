import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useStrings } from '../state/preferences.ts';
import { Icon } from './icon.tsx';

export const CONFIRMATION_MS = 1500;

/** Resolves whether the text reached the clipboard. */
export async function copy(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page served over plain HTTP has no `navigator.clipboard`.
    const focused = document.activeElement;
    const field = Object.assign(document.createElement('textarea'), { value: text, readOnly: true });
    field.className = 'unseen';
    document.body.appendChild(field).select();
    const isCopied = document.execCommand('copy');
    field.remove();
    if (focused instanceof HTMLElement) focused.focus();
    return isCopied;
  }
}

/** `text` is a function so that a long answer is joined only when it is wanted. */
export function CopyButton({ text }: { text: () => string }): VNode {
  const t = useStrings();
  const [label, setLabel] = useState<'copy' | 'copied' | 'copyFailed'>('copy');
  const onClick = async (): Promise<void> => {
    setLabel((await copy(text())) ? 'copied' : 'copyFailed');
    setTimeout(() => setLabel('copy'), CONFIRMATION_MS);
  };
  return (
    <button type="button" class="quiet" onClick={onClick}>
      <Icon name={label === 'copied' ? 'check' : 'copy'} />
      <span aria-live="polite">{t[label]}</span>
    </button>
  );
}
