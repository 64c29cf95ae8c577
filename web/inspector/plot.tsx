import type { VNode } from 'preact';
import type { RunTiming } from 'tokenwire';
import { useStrings } from '../state/preferences.ts';
import { formatDuration } from '../strings/format.ts';

type Point = RunTiming['points'][number];

/** Tokens over time, with the wait for the first one and the stalls. */
export function Plot({ timing, durationMs }: { timing: RunTiming | null; durationMs: number }): VNode {
  const t = useStrings().inspector;
  if (timing === null || timing.first_token_ms === null) return <p class="muted">{t.noTiming}</p>;
  const { first_token_ms: firstTokenMs, stalls } = timing;
  const [lastMs, total] = timing.points.at(-1) ?? [0, 0];
  const endMs = Math.max(durationMs, lastMs, stalls.at(-1)?.[1] ?? 0, 1);
  const counts = ticks(total);
  const top = total * 1.08;
  // Percentages let the plot fit any width while its text keeps its size.
  const x = (ms: number): string => `${(ms / endMs) * 100}%`;
  const y = (count: number): string => `${100 - (count / top) * 100}%`;
  const stallLabels = stalls.map(([from, to, count]) => t.stall(formatDuration(to - from), count));

  return (
    <section class="card stack">
      <h2>{t.plot}</h2>
      <svg class="plot" role="img" aria-label={t.plot}>
        <rect class="wait" width={x(firstTokenMs)} height="100%" />
        {stalls.map(([from, to], index) => (
          <rect class="stall" key={from} x={x(from)} width={x(to - from)} height="100%">
            <title>{stallLabels[index]}</title>
          </rect>
        ))}
        {counts.map((count) => (
          <g key={count}>
            <line x2="100%" y1={y(count)} y2={y(count)} />
            <text x={-8} y={y(count)} dy="0.35em" text-anchor="end">
              {count.toLocaleString('en', { notation: 'compact' })}
            </text>
          </g>
        ))}
        {ticks(endMs).map((ms) => (
          <text key={ms} x={x(ms)} y="100%" dy="1.5em" text-anchor="middle">
            {ms === 0 ? 0 : formatDuration(ms)}
          </text>
        ))}
        <svg viewBox={`0 ${-top} ${endMs} ${top}`} preserveAspectRatio="none" aria-hidden="true">
          <polyline
            points={curveOf(timing, endMs)
              .map(([ms, count]) => `${ms},${-count}`)
              .join(' ')}
          />
        </svg>
      </svg>
      <ul class="legend">
        <li class="wait">{`${t.firstToken} · ${formatDuration(firstTokenMs)}`}</li>
        <li class="stall">{stalls.length > 0 ? `${t.stalls} · ${stallLabels.join(' · ')}` : t.noStalls}</li>
      </ul>
    </section>
  );
}

/** Keeps the line flat during each stall. Joining the samples alone would draw a slope where no token came. */
function curveOf({ first_token_ms, points, stalls }: RunTiming, endMs: number): Point[] {
  const flats = stalls.flatMap(([from, to, count]) => [from, to].map((ms): Point => [ms, count]));
  const ends: Point[] = [
    [0, 0],
    [first_token_ms ?? 0, 0],
    [endMs, points.at(-1)?.[1] ?? 0],
  ];
  return [...ends, ...points, ...flats].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
}

/** Up to six round numbers from 0 to `max`. */
function ticks(max: number): number[] {
  const unit = 10 ** Math.floor(Math.log10(Math.max(max / 5, 1)));
  const step = unit * ([1, 2, 5].find((factor) => max / (unit * factor) <= 5) ?? 10);
  return Array.from({ length: Math.floor(max / step) + 1 }, (_, index) => index * step);
}
