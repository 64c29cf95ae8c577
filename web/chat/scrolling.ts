import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Turn } from './turn.ts';

interface Scrolling {
  viewport: RefObject<HTMLDivElement | null>;
  content: RefObject<HTMLDivElement | null>;
  isAtBottom: boolean;
  toBottom(): void;
}

const NEAR_BOTTOM_PX = 24;

/** Keeps the end of the content in view as it grows, from each new question until the user scrolls up. */
export function useScrolling(lastTurn: Turn | undefined): Scrolling {
  const viewport = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  const [isAtBottom, setAtBottom] = useState(true);

  const follow = (shouldFollow: boolean): void => {
    isFollowing.current = shouldFollow;
    setAtBottom(shouldFollow);
  };
  const toBottom = (): void => {
    follow(true);
    viewport.current?.scrollTo({ top: viewport.current.scrollHeight });
  };

  useLayoutEffect(() => {
    const scroller = viewport.current;
    if (!scroller || !content.current) return;
    let lastTop = scroller.scrollTop;
    const onScroll = (): void => {
      const { scrollTop, scrollHeight, clientHeight } = scroller;
      const gap = scrollHeight - scrollTop - clientHeight;
      // The user scrolled up only if there is a gap below. Content that shrinks moves the view up too, but leaves none.
      if (scrollTop < lastTop && gap > 1) follow(false);
      else if (gap < (scrollTop > lastTop ? NEAR_BOTTOM_PX : 1)) follow(true);
      else setAtBottom(isFollowing.current);
      lastTop = scrollTop;
    };
    const resizes = new ResizeObserver(() => {
      if (!isFollowing.current) return onScroll();
      scroller.scrollTop = scroller.scrollHeight;
      lastTop = scroller.scrollTop;
    });
    resizes.observe(scroller);
    resizes.observe(content.current);
    scroller.addEventListener('scroll', onScroll);
    // Unfolding the reasoning stops the following, or the growing content would scroll it out of view.
    scroller.addEventListener('click', ({ target }) => {
      if (target instanceof Element && target.matches('details:not([open]) > summary')) isFollowing.current = false;
    });
    return () => resizes.disconnect();
  }, []);
  useLayoutEffect(toBottom, [lastTurn]);

  return { viewport, content, isAtBottom, toBottom };
}
