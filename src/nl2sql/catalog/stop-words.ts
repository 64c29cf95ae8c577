// Grammar, and the words with which one asks for data of any kind.

const wordsOf = (list: string): ReadonlySet<string> => new Set(list.trim().split(/\s+/));

export const ENGLISH_STOP_WORDS = wordsOf(`
  a an the this that these those each every all any some both either neither other another such same different distinct
  i me my we us our you your he him his she her it its they them their there here
  what which who whom whose when where why how whether
  am is are was were be been being do does did done have has had having
  can could may might must shall should will would s t don doesn didn isn aren
  and or but nor if then than so as because while also too very just ever never no not none only
  of in on at to for from by with without about into over under above below between among through during
  before after per up down out off within across along like
  many much more most less least few fewer fewest
  please tell give show list find return get display information hello hi thanks thank`);

export const CHINESE_STOP_WORDS = wordsOf(`
  的 了 吗 呢 吧 啊 呀 哪 谁 这 那 些 我 你 您 他 她 它 们
  是 有 在 和 与 或 及 都 也 还 又 就 被 把 给 从 几 每 各 最 请 想 能 叫 个
  什么 怎么 怎样 怎么样 如何 为什么 多少 哪个 哪里 哪儿 这个 那个 每个 各个 几个 一个 一些 一下
  是否 没有 所有 全部 一共 总共 分别 不同 以及 或者 并且 而且 但是 如果 其中 关于 按照 根据
  大于 小于 等于 高于 低于 多于 少于 超过 至少 最多 最少 以上 以下 之间
  可以 知道 请问 告诉 帮我 给我 看看 列出 给出 找出 显示 查询 查找 返回 信息 详细 相关 情况 你好 您好 谢谢`);
