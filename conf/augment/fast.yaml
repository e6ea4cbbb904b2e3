# `mosaic`, with less of it for a pretrained start, which has seen whole objects and has few steps.
defaults: [mosaic]

mosaic: ${if_pretrained:0.3,1.0}
scale: ${if_pretrained:[0.7,1.4],[0.8,1.25]}
translate: ${if_pretrained:0.1,0.05}
rare_below: ${if_pretrained:0.5,0}
