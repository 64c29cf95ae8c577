import type { ComponentChildren, VNode } from 'preact';
import type { Failure } from 'tokenwire';
import { useStrings } from '../state/preferences.ts';

interface Props {
  failure: Failure;
  /** Default: what the failure's code means. */
  title?: string;
  onRetry?: () => void;
  children?: ComponentChildren;
}

/** A failure: its kind in the user's language, then the cause as it was reported. */
export function Problem({ failure, title, onRetry, children }: Props): VNode {
  const t = useStrings();
  const { code, message, status, providerCode, requestId } = failure;
  const facts = [code, status && `HTTP ${status}`, providerCode !== code && providerCode, requestId];
  return (
    <div class="notice" role="alert">
      <strong>{title ?? t.failures[code]}</strong>
      <p>{message}</p>
      <small>{facts.filter(Boolean).join(' · ')}</small>
      {children}
      {onRetry && (
        <button type="button" onClick={() => onRetry()}>
          {t.retry}
        </button>
      )}
    </div>
  );
}
