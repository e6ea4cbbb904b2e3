# `modern`, with a focal term for objectness. Sweep it with loss.terms.focal.gamma=0.5,1,2.
defaults: [modern]

terms:
  obj: null
  noobj: null
  focal:
    _target_: yolov3.loss.FocalObjectness
    gamma: 1.5
    weight: ${loss.lambda_conf}
    noobj: ${loss.lambda_noobj}
    target: ${loss.objectness}
