import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useStrings } from '../state/preferences.ts';
import { Icon } from './icon.tsx';

interface Props {
  label: string;
  value: string;
  /** While true, Stop takes the place of Send. */
  isBusy: boolean;
  onInput(value: string): void;
  /** Enter calls it even while busy. */
  onSend(): void;
  onStop(): void;
  /** Settings, shown beside the button. */
  children?: ComponentChildren;
}

/** In Safari, the Enter that confirms an input method's text has `isComposing` false. Only this `keyCode` marks it. */
const IME_KEY_CODE = 229;
const touchScreen = matchMedia('(pointer: coarse)');

export function Composer({ label, value, isBusy, onInput, onSend, onStop, children }: Props): VNode {
  const t = useStrings();
  const field = useRef<HTMLTextAreaElement>(null);

  // On a phone, focus would cover half of the page with a keyboard.
  const focus = (): void => {
    if (!touchScreen.matches) field.current?.focus();
  };
  useLayoutEffect(focus, []);
  useLayoutEffect(() => {
    if (!field.current) return;
    field.current.style.height = 'auto';
    field.current.style.height = `${field.current.scrollHeight}px`;
  }, [value]);

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.isComposing || event.keyCode === IME_KEY_CODE) return;
    if (event.key === 'Escape' && isBusy) onStop();
    // A touch keyboard has no Shift+Enter, so there Enter stays a line break.
    if (event.key !== 'Enter' || event.shiftKey || touchScreen.matches) return;
    event.preventDefault();
    // `value` may be a frame behind the keyboard.
    if (field.current?.value.trim()) onSend();
  };
  const onClick = (event: MouseEvent): void => {
    // The second click of a double click would stop what the first one sent.
    if (event.detail > 1) return;
    if (isBusy) onStop();
    else onSend();
    focus();
  };

  return (
    <div class="composer">
      <textarea
        ref={field}
        rows={1}
        value={value}
        aria-label={label}
        placeholder={label}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <div class="row">
        {children}
        <button type="button" class="primary" disabled={!isBusy && value.trim() === ''} onClick={onClick}>
          <Icon name={isBusy ? 'stop' : 'send'} />
          {isBusy ? t.stop : t.send}
        </button>
      </div>
    </div>
  );
}
