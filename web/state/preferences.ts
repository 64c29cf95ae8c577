import { en, type Strings } from '../strings/en.ts';
import { zh } from '../strings/zh.ts';
import { Saved } from './saved.ts';
import { Store, useStore } from './store.ts';

/** The browser's language and colours, until the user chooses others. */
class Preferences extends Store {
  readonly #language = new Saved('language');
  readonly #theme = new Saved('theme');
  readonly #systemIsDark = matchMedia('(prefers-color-scheme: dark)');
  strings: Strings = en;
  isDark = false;

  constructor() {
    super();
    this.#systemIsDark.addEventListener('change', () => this.#apply());
    this.#apply();
  }

  switchLanguage(): void {
    this.#language.value = this.strings === zh ? en.locale : zh.locale;
    this.#apply();
  }

  switchTheme(): void {
    const theme = this.isDark ? 'light' : 'dark';
    // Going back to the system's colours means following them again.
    this.#theme.value = this.isDark === this.#systemIsDark.matches ? theme : '';
    this.#apply();
  }

  #apply(): void {
    this.strings = (this.#language.value || navigator.language).startsWith('zh') ? zh : en;
    this.isDark = this.#theme.value ? this.#theme.value === 'dark' : this.#systemIsDark.matches;
    document.documentElement.lang = this.strings.locale;
    document.documentElement.dataset.theme = this.isDark ? 'dark' : 'light';
    this.changed();
  }
}

export const preferences: Preferences = new Preferences();

export function useStrings(): Strings {
  return useStore(preferences).strings;
}
