"""Match a stereo pair that scikit-image ships, and draw the matches that fit two views."""

from skimage import color, data, feature

import gpuransac as gr

images = [color.rgb2gray(image) for image in data.stereo_motorcycle()[:2]]
first, second = feature.ORB(n_keypoints=400), feature.ORB(n_keypoints=400)
first.detect_and_extract(images[0])
second.detect_and_extract(images[1])
pairs = feature.match_descriptors(first.descriptors, second.descriptors)
matches = first.keypoints[pairs[:, 0], ::-1], second.keypoints[pairs[:, 1], ::-1]

fit = gr.fit(gr.Fundamental(), matches, threshold=1.0)
print(fit)

figure = gr.plot.matches(fit, matches, images=images).figure
figure.set_size_inches(11, 4.4)
figure.savefig("stereo_matches.jpg", dpi=90)
