import { chatEnd, input, pieces } from './inputs.js';

// Streams in other servers' styles. They are reported, and never profiled or tuned on.

const CODE = 'def| parse|(|line|):|\n|    |return| line|.split|("|,"|)[|0|]|\n\n|#| 🙂| naïve|\\n|`';
const PROSE = '昨夜|雨疏|风骤|，|浓睡|不消|残酒|。|**|试问|**|卷帘人|：|\n\n|1|.| 却道|海棠|依旧';

const escaped = (json) =>
  json.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
const spaced = (payload) => JSON.stringify(payload, null, 1).replace(/,\n */g, ', ').replace(/\n */g, '');

function chunk(content, index, rest = {}) {
  const choices = [{ delta: { role: 'assistant', content }, index: 0, finish_reason: null }];
  return { choices, id: '0217-9f3ab6c1d2e4', created: 1798761600 + (index >> 5), model: 'unseen-70b', ...rest };
}

export function unseen() {
  const made = (name, sample, count, write) => {
    const texts = pieces(sample, count);
    return input(name, 'openai-chat', texts.map(write).join('') + chatEnd, texts.join(''));
  };
  const usage = (index) => ({ usage: { prompt_tokens: 31, completion_tokens: index + 1, total_tokens: index + 32 } });
  return [
    made(
      'Python JSON with escaped Chinese and CRLF',
      PROSE,
      600,
      (text, index) => `data: ${escaped(spaced(chunk(text, index)))}\r\n\r\n`,
    ),
    made(
      'Code with usage in every chunk',
      CODE,
      3000,
      (text, index) => `data:${JSON.stringify(chunk(text, index, usage(index)))}\n\n`,
    ),
    made(
      'An id, a name and a comment in every frame',
      PROSE,
      400,
      (text, index) =>
        `id:${index + 1}\nevent:result\n:HTTP_STATUS/200\ndata:${JSON.stringify(chunk(text, index))}\n\n`,
    ),
  ];
}
