import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { DIALECT_NAMES, type DialectName } from 'tokenwire';
import { useStrings } from '../state/preferences.ts';
import { useStore } from '../state/store.ts';
import { formatSize } from '../strings/format.ts';
import { Problem } from '../widgets/problem.tsx';
import { capture, MAX_CAPTURE_BYTES } from './capture.ts';
import { CaptureReport } from './capture-report.tsx';
import example from './example.sse?raw';

/** A text area takes seconds to lay out megabytes, so a longer paste is kept as a file. */
const MAX_EDITABLE_LENGTH = 100_000;

export function CapturePanel(): VNode {
  const t = useStrings().inspector;
  const { source, dialect, base64, isReading, reading, failure, refusedSize } = useStore(capture);
  const isDragging = useDroppedFiles();
  const picker = useRef<HTMLInputElement>(null);
  const limit = formatSize(MAX_CAPTURE_BYTES);

  const onPaste = (event: ClipboardEvent): void => {
    const text = event.clipboardData?.getData('text') ?? '';
    const file = text.length > MAX_EDITABLE_LENGTH ? new File([text], t.pasted) : event.clipboardData?.files[0];
    if (file === undefined) return;
    event.preventDefault();
    void capture.set({ source: file });
  };

  return (
    <>
      <div class={isDragging ? 'card stack dropping' : 'card stack'}>
        {typeof source === 'string' ? (
          <textarea
            class="capture"
            rows={7}
            wrap="off"
            spellcheck={false}
            aria-label={t.paste}
            placeholder={t.paste}
            value={source}
            onPaste={onPaste}
            onInput={(event) => capture.set({ source: event.currentTarget.value })}
          />
        ) : (
          <p>
            <strong>{source.name}</strong> <span class="muted">{isReading ? t.reading : formatSize(source.size)}</span>
          </p>
        )}
        <div class="row">
          <button type="button" onClick={() => picker.current?.click()}>
            {t.chooseFile}
          </button>
          <input
            ref={picker}
            type="file"
            hidden
            onChange={({ currentTarget: input }) => {
              if (input.files?.[0]) void capture.set({ source: input.files[0] });
              // Otherwise choosing the same file again would not be a change.
              input.value = '';
            }}
          />
          <button type="button" onClick={() => capture.set({ source: source === '' ? example : '' })}>
            {source === '' ? t.example : t.clear}
          </button>
          <label class="row pushed">
            {t.dialect}
            <select
              value={dialect}
              onChange={(event) => capture.set({ dialect: event.currentTarget.value as DialectName })}
            >
              {DIALECT_NAMES.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
          <label class="row">
            <input type="checkbox" checked={base64} onChange={() => capture.set({ base64: !capture.base64 })} />
            base64
          </label>
        </div>
        <small class="muted">{t.hint(limit)}</small>
      </div>
      {refusedSize && <Problem failure={{ code: 'too_large', message: t.tooLarge(formatSize(refusedSize), limit) }} />}
      {failure && <Problem failure={failure} />}
      {reading && <CaptureReport reading={reading} />}
    </>
  );
}

/** Takes a file that is dropped anywhere on the page. Returns whether one is being dragged over it. */
function useDroppedFiles(): boolean {
  const [isDragging, setDragging] = useState(false);
  useEffect(() => {
    const unmounted = new AbortController();
    const onDrag = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      setDragging(event.type === 'dragover');
      const [file] = event.dataTransfer.files;
      if (event.type === 'drop' && file) void capture.set({ source: file });
    };
    for (const type of ['dragover', 'dragleave', 'drop'] as const) {
      addEventListener(type, onDrag, { signal: unmounted.signal });
    }
    return () => unmounted.abort();
  }, []);
  return isDragging;
}
