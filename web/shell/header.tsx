import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import logo from '../icon.svg';
import { access } from '../state/access.ts';
import { preferences } from '../state/preferences.ts';
import { linkTo, VIEWS, type View } from '../state/route.ts';
import { useStore } from '../state/store.ts';
import { IconButton } from '../widgets/icon.tsx';

export function Header({ view }: { view: View }): VNode {
  const { strings: t, isDark } = useStore(preferences);
  const { token, state } = useStore(access);
  // Each tab leads back to where the user left it.
  const places = useRef<Partial<Record<View, string>>>({}).current;
  places[view] = location.hash;
  useEffect(() => {
    document.title = `${t.views[view]} · tokenwire`;
  }, [t, view]);

  return (
    <header class="top">
      <span class="brand">
        <img src={logo} alt="" width={24} height={24} />
        <span>tokenwire</span>
      </span>
      <nav class="tabs">
        {VIEWS.map((name) => (
          <a key={name} href={places[name] || linkTo(name)} aria-current={name === view ? 'page' : undefined}>
            {t.views[name]}
          </a>
        ))}
      </nav>
      <button type="button" class="quiet" lang={t.other.locale} onClick={() => preferences.switchLanguage()}>
        {t.other.name}
      </button>
      <IconButton
        name={isDark ? 'sun' : 'moon'}
        label={isDark ? t.lightTheme : t.darkTheme}
        onClick={() => preferences.switchTheme()}
      />
      {token && state === 'open' && (
        <IconButton name="signOut" label={t.auth.signOut} onClick={() => access.signOut()} />
      )}
    </header>
  );
}
