import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { StreamEvent } from 'tokenwire';
import { useStrings } from '../state/preferences.ts';
import type { EventLog } from './event-log.ts';

const ROWS_PER_PAGE = 50;
const MAX_CONTENT_LENGTH = 2000;

export function EventTable({ log }: { log: EventLog }): VNode {
  const t = useStrings().inspector;
  const [type, setType] = useState('');
  const [wantedPage, setPage] = useState(1);
  const events = log.byType.get(type) ?? log.all;
  const pages = Math.max(Math.ceil(events.length / ROWS_PER_PAGE), 1);
  const page = Math.min(Math.max(wantedPage, 1), pages);
  const hasLines = log.all[0]?.line !== undefined;
  const pageButton = (label: string, target: number): VNode => (
    <button type="button" disabled={target < 1 || target > pages || target === page} onClick={() => setPage(target)}>
      {label}
    </button>
  );

  return (
    <section class="card stack">
      <header class="row">
        <h2>{t.events}</h2>
        <select
          aria-label={t.type}
          value={log.byType.has(type) ? type : ''}
          onChange={(event) => {
            setType(event.currentTarget.value);
            setPage(1);
          }}
        >
          <option value="">{`${t.allTypes} (${log.all.length.toLocaleString()})`}</option>
          {[...log.byType].map(([name, { length }]) => (
            <option key={name} value={name}>{`${name} (${length.toLocaleString()})`}</option>
          ))}
        </select>
      </header>
      {pages > 1 && (
        <div class="row pager">
          {pageButton(t.previous, page - 1)}
          <input
            type="number"
            aria-label={t.page}
            min={1}
            max={pages}
            value={page}
            onInput={({ currentTarget: { value } }) => value && setPage(Math.trunc(Number(value)))}
          />
          <span class="muted">{t.ofPages(pages)}</span>
          {pageButton(t.next, page + 1)}
          {pageButton(t.last, pages)}
        </div>
      )}
      <table class="events">
        <thead>
          <tr>
            <th>#</th>
            {hasLines && <th>{t.line}</th>}
            <th>{t.type}</th>
            <th>{t.content}</th>
          </tr>
        </thead>
        <tbody>
          {events.slice((page - 1) * ROWS_PER_PAGE, page * ROWS_PER_PAGE).map(({ number, line, event }) => (
            <tr key={number} data-type={event.type}>
              <td>{number}</td>
              {hasLines && <td>{line}</td>}
              <td>{event.type}</td>
              <td>{contentOf(event)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

/** As JSON, so that spaces and line breaks can be seen. */
function contentOf({ type: _, ...fields }: StreamEvent): string {
  const values = Object.values(fields);
  const json = JSON.stringify(values.length === 1 ? values[0] : fields);
  return json.length > MAX_CONTENT_LENGTH ? `${json.slice(0, MAX_CONTENT_LENGTH)} …` : json;
}
