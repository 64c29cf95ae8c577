// Grammar, and the words with which one asks for data of any kind. Nouns that could name a column are left out.

const ENGLISH = `
  a an the this that these those each every all any some both either neither other another such same no not none only
  i me my we us our you your he him his she her it its they them their there here s t
  what which who whom whose when where why how whether
  am is are was were be been being do does did done have has had having
  can could may might must shall should will would don doesn didn isn aren
  and or but nor if then than so as because while also too very just ever never
  of in on at to for from by with without about into over under above below between among through during
  before after per up down out off within across along like
  many much more most less least few fewer fewest
  please tell give show list find return get display hello hi thanks thank`;

const CHINESE = `
  的 了 吗 呢 吧 啊 呀 是 有 在 和 与 或 及 都 也 还 又 就 被 把 这 那 哪 谁 几 每 各 最 请 我 你 他 她 它 们 个 些
  什么 怎么 怎样 怎么样 如何 为什么 多少 哪里 哪儿 是否 没有 所有 一共 总共 分别 以及 或者 并且 而且 但是 其中
  一个 一些 一下 可以 知道 请问 告诉 列出 给出 找出 显示 查询 查找 返回 你好 谢谢`;

const wordsOf = (list: string): string[] => list.trim().split(/\s+/);

export const ENGLISH_STOP_WORDS: ReadonlySet<string> = new Set(wordsOf(ENGLISH));
export const CHINESE_STOP_WORDS: ReadonlySet<string> = new Set(wordsOf(CHINESE));
