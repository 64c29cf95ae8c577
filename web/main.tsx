import { render } from 'preact';
import { App } from './shell/app.tsx';
import { access } from './state/access.ts';

void access.check();
render(<App />, document.body);
